local uv = require "luv"

local size = math.tointeger(arg[1])
local queued_at_once = math.tointeger(arg[2])

local function double(item)
    return item * 2
end

local total, queued, work = 0, 0, nil

local function queue_next()
    if queued < size then
        queued = queued + 1
        work:queue(queued)
    end
end

work = uv.new_work(double, function(value)
    total = total + value
    queue_next()
end)
for _ = 1, queued_at_once do
    queue_next()
end
uv.run()
print(math.tointeger(total))
