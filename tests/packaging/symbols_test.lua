-- What the binaries of this build show to the programs that load them.
local outside = require "outside"
local test = require "support.test"

local lib = test.build .. "/lib/"

local function exported(path)
    local table_of = path:find "%.a$" and "--extern-only" or "--dynamic"
    local names = {}
    for name in outside.run({ "nm", "--defined-only", table_of, path }):gmatch "%x+ %a (%S+)" do
        names[name] = true
    end
    return names
end

local declared = {}
for name in test.read("engine/include/luapool.h"):gmatch "\nLUAPOOL_EXPORT [^(]-([%w_]+)%(" do
    declared[name] = true
end

for _, library in ipairs { "libluapool.so", "libluapool.a" } do
    test.real(library .. " exports what the header declares, and only that", function()
        assert(declared.luapool_new and declared.luaopen_pool)
        test.equal(exported(lib .. library), declared)
    end)
end

local modules = { "pool" }
for _, name in ipairs(outside.extensions()) do
    modules[#modules + 1] = "pool/" .. name
end

for _, module in ipairs(modules) do
    local path = lib .. "lua/5.4/" .. module .. ".so"

    test.real(module .. ".so exports only public names", function()
        local names = exported(path)
        assert(names["luaopen_" .. module:gsub("/", "_")])
        for name in pairs(names) do
            assert(name:find "^luaopen_" or declared[name], name)
        end
    end)

    test.real(module .. ".so brings no second Lua, and is never unloaded", function()
        local dynamic = outside.run { "readelf", "-d", path }
        assert(not dynamic:find "%[liblua", dynamic)
        test.contains(dynamic, "NODELETE")
    end)
end

test.run()
