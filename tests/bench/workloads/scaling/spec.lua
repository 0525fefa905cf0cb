local spec = {
    title = "ten times the items, groups or queued tasks",
    size = 50000,
    expect = function(size)
        return size * (size + 1)
    end,
    programs = {},
    targets = {},
}

-- Time may grow a little over tenfold, since the larger run fits the processor's caches less well.
local function tenfold(name, scale, memory_growth)
    local large = name .. " × 10"
    table.insert(spec.programs, { name = name, luapool = "grow.lua", args = { name }, scale = scale })
    table.insert(spec.programs, { name = large, luapool = "grow.lua", args = { name }, scale = scale * 10 })
    table.insert(spec.targets, { large, name, at_most = 13 })
    table.insert(spec.targets, { large, name, on = "memory", at_most = memory_growth })
end

tenfold("items", 10, 1.25)
tenfold("groups", 1, 1.25) -- idle groups hold no memory
tenfold("queued tasks", 2, 13)
tenfold("prioritised tasks", 1, 13)

return spec
