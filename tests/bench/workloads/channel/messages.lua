local pool = require "pool"

local size = math.tointeger(arg[1])
local messages = pool.channel(math.tointeger(arg[2]))

local total = 0
pool.all {
    function()
        for item = 1, size do
            messages:send(item * 2)
        end
        messages:close()
    end,
    function()
        for message in messages do
            total = total + message
        end
    end,
}
print(total)
