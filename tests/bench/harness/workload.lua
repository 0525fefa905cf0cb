-- Runs one workload: its programs in turn, round after round, with every result verified.
local languages = require "harness.languages"
local new_context = require "harness.context"
local shell = require "harness.shell"

local workload = {}

local function scaled(size, factor)
    return math.max(1, math.floor(size * factor + 0.5))
end

local function is_ours(program)
    return program.luapool or program.ours
end

local function command_of(program, context)
    for language, prepare in pairs(languages) do
        if program[language] then
            return prepare(program[language], context, program.flags)
        end
    end
    error("no file to run is named", 0)
end

-- Takes the `@name number` lines out of a program's output; the rest is its result.
local function parse(output)
    local figures, result = {}, {}
    for line in output:gmatch "[^\n]+" do
        local name, value = line:match "^@(%S+) (%S+)$"
        if name then
            figures[name] = tonumber(value)
        else
            result[#result + 1] = line
        end
    end
    return figures, table.concat(result, "\n")
end

local function run_once(entry, spec, context, measure)
    local program = entry.program
    entry.command = entry.command or command_of(program, context)
    local before = program.before or spec.before
    if before then
        before(context, entry.size)
    end
    -- Extra certificates would add a quarter of a second to each start of Node.
    local launcher = { "env", "-u", "NODE_EXTRA_CA_CERTS" }
    for name, value in pairs(context.env) do
        launcher[#launcher + 1] = name .. "=" .. value
    end
    launcher[#launcher + 1] = measure
    local figures, result = parse(shell.run(table.concat({
        shell.line { "cd", context.scratch } .. " &&",
        shell.line(launcher),
        shell.line(entry.command),
        entry.size,
        shell.line(program.args or {}),
        "</dev/null",
    }, " ")))
    local expected = tostring((program.expect or spec.expect)(entry.size, context))
    if result ~= expected then
        error(("printed %q, not %q"):format(result:sub(1, 200), expected:sub(1, 200)), 0)
    end
    figures.size = entry.size
    return figures
end

local function run_rounds(entries, spec, context, options)
    for round = 1, options.rounds * (spec.repeats or 1) do
        for turn = 1, #entries do
            -- Every other round goes backwards, so that drift in the machine's speed favours nobody.
            local entry = entries[round % 2 == 1 and turn or #entries + 1 - turn]
            if not entry.failure then
                local ok, run = pcall(run_once, entry, spec, context, options.measure)
                if ok then
                    entry.runs[round] = run
                elseif run:find "interrupted!" or run:find "signal 2$" then
                    error("interrupted", 0)
                else
                    entry.failure = run
                end
            end
        end
    end
end

function workload.load(name)
    local spec = dofile(("%s/tests/bench/workloads/%s/spec.lua"):format(shell.root, name))
    spec.name, spec.named = name, {}
    for _, program in ipairs(spec.programs) do
        spec.named[program.name] = program
    end
    for _, target in ipairs(spec.targets) do
        for _, program in ipairs(target) do
            if not spec.named[program] then
                error(("%s: a target names %q, which is not among its programs"):format(name, program), 0)
            end
        end
    end
    return spec
end

-- Returns `{program, size, runs, failure}` for each program that was run, by position and by name.
function workload.run(spec, options)
    local context <close> = new_context(spec.name, scaled(spec.size, options.scale))
    if shell.exists(context.folder .. "/packages") then
        shell.setup { "install_packages", context.folder .. "/packages" }
    end
    local entries = {}
    for _, program in ipairs(spec.programs) do
        if not options.peer or is_ours(program) or program.name == options.peer then
            local entry = { program = program, size = scaled(context.size, program.scale or 1), runs = {} }
            entries[#entries + 1], entries[program.name] = entry, entry
        end
    end
    local _teardown <close> = spec.teardown
        and setmetatable({}, {
            __close = function()
                spec.teardown(context)
            end,
        })
    if spec.setup then
        spec.setup(context)
    end
    run_rounds(entries, spec, context, options)
    return entries
end

return workload
