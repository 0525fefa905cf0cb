local pool = require "pool"

local size = math.tointeger(arg[1])

local woken = 0
pool.each(pool.range(size), function()
    pool.sleep(0.1)
    woken = woken + 1
end, math.huge)
print(woken)
