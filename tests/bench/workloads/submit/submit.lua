local pool = require "pool"

local size = math.tointeger(arg[1])

local total = 0
local function add(item)
    total = total + item * 2
end

local workers <close> = pool.new(100)
for item = 1, size do
    workers:submit(add, item)
end
workers:wait()
print(total)
