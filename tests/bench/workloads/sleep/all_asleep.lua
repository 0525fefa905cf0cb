-- In a nap of 0.1 s the first tasks may wake before the last have started, and pass on their memory.
-- This one is long enough for all, and the result shows that they did sleep at once.
local pool = require "pool"

local size = math.tointeger(arg[1])
local nap = size / 100000

local asleep, most = 0, 0
pool.each(pool.range(size), function()
    asleep = asleep + 1
    most = math.max(most, asleep)
    pool.sleep(nap)
    asleep = asleep - 1
end, math.huge)
print(most)
