local size = math.tointeger(arg[1])

local function double(item)
    return item * 2
end

local items = {}
for index = 1, size do
    items[index] = index
end
local results = {}
for index = 1, #items do
    results[index] = double(items[index])
end

local total = 0
for index = 1, size do
    total = total + results[index]
end
print(total)
