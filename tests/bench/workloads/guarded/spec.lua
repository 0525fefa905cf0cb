local function added_cost(name, at_most)
    return {
        name,
        "plain",
        label = name .. ": time added to an item",
        figure = function(guarded, plain)
            return (guarded.wall - plain.wall) / guarded.size * 1e6
        end,
        unit = " µs",
        at_most = at_most,
    }
end

return {
    title = "the cost of timeout and retry to items that never wait or fail, limit 100",
    size = 1000000,
    expect = function(size)
        return size * (size + 1)
    end,
    programs = {
        { name = "plain", luapool = "guarded.lua" },
        { name = "timeout", luapool = "guarded.lua", args = { "timeout" } },
        { name = "retry", luapool = "guarded.lua", args = { "retry" } },
        { name = "timeout and retry", luapool = "guarded.lua", args = { "timeout", "retry" } },
    },
    targets = { added_cost "timeout", added_cost "retry", added_cost("timeout and retry", 0.5) },
}
