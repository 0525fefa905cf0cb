return {
    title = "outcomes of items that never wait, read one by one, limit 100",
    size = 1000000,
    expect = function(size)
        return size * (size + 1)
    end,
    programs = {
        { name = "luapool", luapool = "stream.lua" },
        { name = "luapool, ordered", luapool = "stream.lua", args = { "ordered" } },
        { name = "pMapIterable", node = "p-map-iterable.mjs" },
        { name = "bare outcomes", lua = "bare_outcomes.lua" },
        { name = "Go channel", go = "channel.go" },
    },
    targets = {
        { "luapool", "pMapIterable", speedup = true, at_least = 2 },
        { "luapool, ordered", "pMapIterable", speedup = true, at_least = 2 }, -- pMapIterable keeps order too
        { "bare outcomes", "pMapIterable", speedup = true },
        { "luapool", "Go channel", speedup = true },
    },
}
