return {
    title = "items that each give up one turn, limit 100",
    size = 1000000,
    expect = function(size)
        return size * (size + 1)
    end,
    programs = {
        { name = "luapool", luapool = "sleep_zero.lua" },
        { name = "coroutines", lua = "round_robin.lua" },
        { name = "Go", go = "gosched.go" },
    },
    targets = {
        { "luapool", "coroutines", at_most = 1 },
        { "luapool", "Go", at_most = 0.75 },
    },
}
