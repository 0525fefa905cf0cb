local pool = require "pool"

local size, workers = math.tointeger(arg[1]), math.tointeger(arg[2])
local url = "redis://127.0.0.1:" .. os.getenv "REDIS_PORT"
local queue = require("pool.redis").queue(url, "bench")

local WORKER = [[
    local function task() require("pool").sleep(0.05) end
    print(require("pool.redis").queue(%q, "bench"):work(task, 100).done)
]]

queue:push_all(pool.range(size))
queue:seal()
local started, done = pool.now(), 0
pool.each(pool.range(workers), function()
    local output = pool.exec({ arg[-1], "-e", WORKER:format(url) }).stdout
    done = done + tonumber(output)
end, workers)
print("@working " .. pool.now() - started)
print(done)
