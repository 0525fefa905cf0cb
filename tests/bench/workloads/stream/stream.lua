local pool = require "pool"

local size = math.tointeger(arg[1])

local function double(item)
    return item * 2
end

local total = 0
for outcome in pool.stream(pool.range(size), double, { limit = 100, ordered = arg[2] == "ordered" }) do
    total = total + outcome.value
end
print(total)
