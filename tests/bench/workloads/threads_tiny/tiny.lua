local pool = require "pool"

local size = math.tointeger(arg[1])

local function double(item)
    return item * 2
end

local total = 0
for _, value in ipairs(pool.map(pool.range(size), double, { threads = true, limit = 2 })) do
    total = total + value
end
print(total)
