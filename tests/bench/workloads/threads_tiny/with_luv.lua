local uv = require "luv"

local size = math.tointeger(arg[1])
local AHEAD = 1024 -- as many as luapool may queue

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
for _ = 1, AHEAD do
    queue_next()
end
uv.run()
print(math.tointeger(total))
