local cqueues = require "cqueues"

local size = math.tointeger(arg[1])

local function double(item)
    return item * 2
end

local results, taken = {}, 0
local controller = cqueues.new()
for _ = 1, 100 do
    controller:wrap(function()
        while taken < size do
            local index = taken + 1
            taken = index
            results[index] = double(index)
        end
    end)
end
assert(controller:loop())

local total = 0
for index = 1, size do
    total = total + results[index]
end
print(total)
