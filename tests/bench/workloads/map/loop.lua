local size = math.tointeger(arg[1])

local function double(item)
    return item * 2
end

local results = {}
for index = 1, size do
    results[index] = double(index)
end

local total = 0
for index = 1, size do
    total = total + results[index]
end
print(total)
