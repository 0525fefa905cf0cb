local flags = "-I$root/engine/include -L$build/lib -Wl,-rpath,$build/lib -lluapool "
    .. "$(pkg-config --cflags --libs lua5.4 libuv)"

local programs, targets = {}, {}
for index, case in ipairs {
    { "completed by the host's loop, limit 1", 1, "later" },
    { "completed by the host's loop, limit 100", 100, "later" },
    { "completed at once", 1, "at-once" },
} do
    programs[index] =
        { name = case[1], c = "calls.c", flags = flags, args = { case[2], case[3] }, ours = true }
    targets[index] = {
        case[1],
        label = "round trip, " .. case[1],
        unit = " µs",
        at_most = 1,
        figure = function(run)
            return run.wall / run.size * 1e6
        end,
    }
end

return {
    title = "calls of an asynchronous host function, on the host's libuv loop",
    size = 1000000,
    expect = function(size)
        return size * (size + 1)
    end,
    programs = programs,
    targets = targets,
}
