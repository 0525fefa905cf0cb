local spec = {
    title = "trips to a thread and back, of a 1 MB string and of 10,000-entry tables",
    size = 300,
    programs = {},
    targets = {},
}

local function microseconds_each(run)
    return run.copying / run.size * 1e6
end

local function compare(shape, length)
    local ours, theirs = "luapool, " .. shape, "Node, " .. shape
    local function expect(size)
        return size * length
    end
    table.insert(spec.programs, { name = ours, luapool = "echo.lua", args = { shape }, expect = expect })
    table.insert(spec.programs, { name = theirs, node = "echo.mjs", args = { shape }, expect = expect })
    table.insert(
        spec.targets,
        { ours, label = ours .. ": a trip", unit = " µs", figure = microseconds_each }
    )
    table.insert(spec.targets, { ours, theirs, on = "copying" })
end

compare("string", 1000000)
compare("list", 10000)
compare("keyed", 10000)

return spec
