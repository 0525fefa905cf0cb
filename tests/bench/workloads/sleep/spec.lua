return {
    title = "tasks that sleep 0.1 s, with no limit",
    size = 100000,
    expect = function(size)
        return size
    end,
    programs = {
        { name = "luapool", luapool = "sleepers.lua" },
        { name = "cqueues", lua = "with_cqueues.lua" },
        { name = "Go", go = "sleepers.go" },
        { name = "luapool, all asleep", luapool = "all_asleep.lua" },
        { name = "luapool, one asleep", luapool = "all_asleep.lua", scale = 0 },
    },
    targets = {
        { "luapool", "cqueues", at_most = 0.75 },
        { "luapool", "Go" },
        {
            "luapool, all asleep",
            "luapool, one asleep",
            label = "peak memory for each sleeping task",
            figure = function(all, one)
                return (all.memory - one.memory) / all.size
            end,
            unit = " bytes",
            at_most = 1500,
        },
    },
}
