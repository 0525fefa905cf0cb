local pool = require "pool"
local work = require "work"

local size, sizes, threads = math.tointeger(arg[1]), arg[2], math.tointeger(arg[3])

local function compute(item)
    return work.compute(item, sizes)
end

local total = 0
for _, sum in ipairs(pool.map(pool.range(size), compute, { threads = true, limit = threads })) do
    total = total + sum
end
print(total)
