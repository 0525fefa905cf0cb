-- What the outcomes alone cost: a plain loop that makes the same table for each item.
local size = math.tointeger(arg[1])

local function run(item)
    return {
        ok = true,
        value = item * 2,
        key = item,
        item = item,
        attempts = 1,
        worker = 1,
        started = 0.0,
        elapsed = 0.0,
    }
end

local total = 0
for item = 1, size do
    total = total + run(item).value
end
print(total)
