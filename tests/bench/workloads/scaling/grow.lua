local pool = require "pool"

local size = math.tointeger(arg[1])

local total = 0
local function add(item)
    pool.sleep(0)
    total = total + item * 2
end

local function submit_all(options)
    local workers <close> = pool.new(options)
    for item = 1, size do
        workers:submit(add, item)
    end
end

local function scrambled(item)
    return item * 7919 % 10007
end

local jobs = {
    ["items"] = function()
        pool.each(pool.range(size), add, 100)
    end,
    ["groups"] = function()
        local function group_of_four(item)
            return item // 4
        end
        pool.each(pool.range(size), add, { limit = 100, group = group_of_four, group_limit = 2 })
    end,
    ["queued tasks"] = function()
        submit_all { limit = 100 }
    end,
    ["prioritised tasks"] = function()
        submit_all { limit = 100, priority = scrambled }
    end,
}

jobs[arg[2]]()
print(total)
