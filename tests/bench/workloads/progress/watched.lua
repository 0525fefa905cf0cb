local pool = require "pool"

local size = math.tointeger(arg[1])
local sleep = pool.sleep

local total = 0
pool.each(pool.range(size), function(item)
    sleep(0)
    total = total + item * 2
end, { limit = 100, progress = arg[2] == "progress" })
print(total)
