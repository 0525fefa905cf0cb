local spec = {
    title = "CPU-bound items, of even and of uneven size, on one thread and on two",
    size = 96,
    programs = {},
    targets = {},
}

for _, sizes in ipairs { "even", "uneven" } do
    local function add(name, program)
        program.name = name .. ", " .. sizes
        function program.expect(size, context)
            return dofile(context.folder .. "/work.lua").total(size, sizes)
        end
        table.insert(spec.programs, program)
        return program.name
    end
    local one_thread = add("1 thread", { luapool = "threads.lua", args = { sizes, 1 } })
    local two_threads = add("2 threads", { luapool = "threads.lua", args = { sizes, 2 } })
    local one_process = add("1 lua5.4", { lua = "loop.lua", args = { sizes } })
    local two_processes = add("2 lua5.4", { sh = "two_processes.sh", args = { sizes } })
    table.insert(spec.targets, { two_threads, one_thread, speedup = true, at_least = 1.85 })
    table.insert(spec.targets, { two_processes, one_process, speedup = true })
    table.insert(spec.targets, { two_threads, two_processes })
end

return spec
