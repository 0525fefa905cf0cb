local function microseconds_each(run)
    return run.wall / run.size * 1e6
end

return {
    title = "items that only double a number, on two threads",
    size = 1000000,
    setup = function(context)
        context.env.UV_THREADPOOL_SIZE = 2
    end,
    expect = function(size)
        return size * (size + 1)
    end,
    programs = {
        { name = "luapool", luapool = "tiny.lua" },
        { name = "luv", lua = "with_luv.lua", scale = 0.25 },
    },
    targets = {
        {
            "luapool",
            label = "luapool: time for an item",
            unit = " µs",
            figure = microseconds_each,
            at_most = 2,
        },
        {
            "luapool",
            "luv",
            label = "luapool: speed-up over luv's work queue, for each item",
            figure = function(ours, theirs)
                return microseconds_each(theirs) / microseconds_each(ours)
            end,
            at_least = 10,
        },
    },
}
