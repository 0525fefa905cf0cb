return {
    title = "/bin/true, limit 4, output captured",
    size = 2000,
    expect = function(size)
        return size
    end,
    programs = {
        { name = "luapool", luapool = "commands.lua", args = { 0 } },
        { name = "luapool, 500 MB heap", luapool = "commands.lua", args = { 500 } },
        { name = "luapool, 500 MB dropped", luapool = "commands.lua", args = { 500, "dropped" } },
        { name = "Go", go = "commands.go" },
        { name = "xargs", sh = "xargs.sh" },
        { name = "GNU parallel", sh = "parallel.sh", scale = 0.25 },
    },
    targets = {
        { "luapool", "Go", at_most = 0.9 },
        { "luapool", "xargs", at_most = 0.8 },
        { "luapool, 500 MB heap", "luapool", on = "spawning", at_most = 1.15 },
        { "luapool, 500 MB heap", "luapool, 500 MB dropped", on = "spawning" },
        {
            "luapool",
            "GNU parallel",
            label = "luapool: speed-up over GNU parallel, for each command",
            figure = function(ours, theirs)
                return (theirs.wall / theirs.size) / (ours.wall / ours.size)
            end,
        },
    },
}
