return {
    title = "50 ms tasks through Redis, limit 100 in each worker process",
    size = 20000,
    setup = function(context)
        local port = context.free_port()
        context.serve({ "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "" }, port)
        context.env.REDIS_PORT = port
    end,
    before = function(context)
        context.run { "redis-cli", "-p", context.env.REDIS_PORT, "FLUSHALL" }
    end,
    expect = function(size)
        return size
    end,
    programs = {
        { name = "four workers", luapool = "workers.lua", args = { 4 } },
        { name = "one worker", luapool = "workers.lua", args = { 1 } },
    },
    targets = {
        { "four workers", "one worker", on = "working", speedup = true, at_least = 3.8 },
    },
}
