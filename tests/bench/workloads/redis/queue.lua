local pool = require "pool"

local size, port = math.tointeger(arg[1]), os.getenv "REDIS_PORT"
local queue = require("pool.redis").queue("redis://127.0.0.1:" .. port, "bench")

local function server_cpu()
    local info = pool.exec({ "redis-cli", "-p", port, "INFO", "cpu" }).stdout
    return info:match "used_cpu_sys:([%d.]+)" + info:match "used_cpu_user:([%d.]+)"
end

local function measure(name, step)
    local cpu, started = server_cpu(), pool.now()
    step()
    print(("@%s %f"):format(name, pool.now() - started))
    print(("@server_%s %f"):format(name, server_cpu() - cpu))
end

measure("pushing", function()
    queue:push_all(pool.range(size))
    queue:seal()
end)
measure("working", function()
    queue:work(function(n)
        return 2 * n
    end, math.tointeger(arg[2]))
end)
measure("reading", function()
    local sum = 0
    for outcome in queue:results() do
        sum = sum + outcome.value
    end
    print(sum)
end)
