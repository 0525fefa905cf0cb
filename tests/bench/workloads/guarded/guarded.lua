local pool = require "pool"

local size = math.tointeger(arg[1])

local options, settings = { limit = 100 }, { timeout = 30, retry = 3 }
for index = 2, #arg do
    options[arg[index]] = settings[arg[index]]
end

local total = 0
local function add(item)
    total = total + item * 2
end

pool.each(pool.range(size), add, options)
print(total)
