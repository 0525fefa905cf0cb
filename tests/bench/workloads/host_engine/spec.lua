local flags = "-I$root/engine/include -L$build/lib -Wl,-rpath,$build/lib -lluapool "
    .. "$(pkg-config --cflags --libs lua5.4 libuv)"

return {
    title = "engines made and freed",
    size = 5000,
    expect = function(size)
        return size
    end,
    programs = {
        { name = "engine", c = "engines.c", flags = flags, args = { "engine" }, ours = true },
        { name = "engine, one map", c = "engines.c", flags = flags, args = { "mapped" }, ours = true },
        { name = "state and loop", c = "engines.c", flags = flags, args = { "bare" } },
    },
    targets = {
        { "engine", "state and loop", at_most = 3 },
        { "engine, one map", "state and loop" },
    },
}
