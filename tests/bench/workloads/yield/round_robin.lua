local size = math.tointeger(arg[1])
local yield = coroutine.yield

local function double(item)
    yield()
    return item * 2
end

local results, taken = {}, 0
local workers, alive = {}, 100
for worker = 1, alive do
    workers[worker] = coroutine.wrap(function()
        while taken < size do
            local index = taken + 1
            taken = index
            results[index] = double(index)
        end
        workers[worker], alive = false, alive - 1
    end)
end
while alive > 0 do
    for worker = 1, #workers do
        local resume = workers[worker]
        if resume then
            resume()
        end
    end
end

local total = 0
for index = 1, size do
    total = total + results[index]
end
print(total)
