local pool = require "pool"

local size, megabytes = math.tointeger(arg[1]), math.tointeger(arg[2])

-- After seconds of computing, the kernel places children differently. "dropped" shows that effect alone.
local heap, keeps = {}, arg[3] ~= "dropped"
for index = 1, megabytes * 910 do
    heap[keeps and index or 1] = { text = ("x"):rep(1000) }
end
assert(#heap <= 1 or collectgarbage "count" * 1024 >= megabytes * 1e6)

local started, silent = pool.now(), 0
pool.each(pool.range(size), function()
    local result = pool.exec { "/bin/true" }
    if result.stdout == "" and result.stderr == "" then
        silent = silent + 1
    end
end, 4)
print("@spawning " .. pool.now() - started) -- leaves out building and freeing the heap
print(silent)
