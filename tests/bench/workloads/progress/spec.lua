local function added_cost(name)
    return {
        name,
        "plain",
        label = name .. ": time added to an item",
        figure = function(recorded, plain)
            return (recorded.wall / recorded.size - plain.wall / plain.size) * 1e6
        end,
        unit = " µs",
    }
end

return {
    title = "the cost of being watched to items that each give up one turn, limit 100",
    size = 1000000,
    expect = function(size)
        return size * (size + 1)
    end,
    programs = {
        { name = "plain", luapool = "watched.lua" },
        { name = "progress", luapool = "watched.lua", args = { "progress" } },
        { name = "timeline", sh = "recorded.sh", args = { "--timeline=run.svg" }, scale = 0.2, ours = true },
        { name = "trace", sh = "recorded.sh", args = { "--trace=run.json" }, scale = 0.2, ours = true },
    },
    targets = { { "progress", "plain", at_most = 1.1 }, added_cost "timeline", added_cost "trace" },
}
