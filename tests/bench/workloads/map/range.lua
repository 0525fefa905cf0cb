local pool = require "pool"

local size = math.tointeger(arg[1])

local function double(item)
    return item * 2
end

local results = pool.map(pool.range(size), double, 100)

local total = 0
for index = 1, size do
    total = total + results[index]
end
print(total)
