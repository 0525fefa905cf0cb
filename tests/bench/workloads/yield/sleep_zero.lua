local pool = require "pool"

local size = math.tointeger(arg[1])
local sleep = pool.sleep

local results = pool.map(pool.range(size), function(item)
    sleep(0)
    return item * 2
end, 100)

local total = 0
for index = 1, size do
    total = total + results[index]
end
print(total)
