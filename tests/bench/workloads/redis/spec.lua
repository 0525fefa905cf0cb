local function server_cost(program, step)
    return {
        program,
        label = ("%s: server CPU for %s an item"):format(program, step),
        unit = " µs",
        figure = function(run)
            return run["server_" .. step] / run.size * 1e6
        end,
    }
end

return {
    title = "items that never wait, through Redis and one worker, limit 100",
    size = 50000,
    setup = function(context)
        local port = context.free_port()
        local durable = { "--save", "", "--appendonly", "yes", "--auto-aof-rewrite-percentage", 0 }
        context.run { "rm", "-rf", context.scratch .. "/appendonlydir" }
        context.serve({ "redis-server", "--bind", "127.0.0.1", "--port", port, table.unpack(durable) }, port)
        context.env.REDIS_PORT = port
    end,
    before = function(context)
        context.run { "redis-cli", "-p", context.env.REDIS_PORT, "FLUSHALL" }
    end,
    expect = function(size)
        return size * (size + 1)
    end,
    programs = {
        { name = "luapool", luapool = "queue.lua", args = { 100 } },
        { name = "luapool, limit 1", luapool = "queue.lua", args = { 1 }, scale = 0.2 },
        { name = "BullMQ", node = "bullmq.mjs" },
    },
    targets = {
        {
            "luapool",
            label = "luapool: items worked in a second",
            unit = "",
            at_least = 20000,
            figure = function(run)
                return run.size / run.working
            end,
        },
        { "luapool", "BullMQ", on = "working", speedup = true, at_least = 3 },
        server_cost("luapool", "pushing"),
        server_cost("luapool", "working"),
        server_cost("luapool", "reading"),
        server_cost("luapool, limit 1", "working"),
    },
}
