-- Turns a workload's runs into two Markdown tables: what each program took, and how the targets fared.
local report = {}

local METRICS = { wall = "time", cpu = "CPU", memory = "memory" }

local function row(...)
    print("| " .. table.concat({ ... }, " | ") .. " |")
end

local function header(...)
    print()
    row(...)
    print(("| --- "):rep(select("#", ...)) .. "|")
end

-- Three significant digits, and never an exponent.
local function number(value)
    local size = math.abs(value)
    return ("%." .. (size >= 100 and 0 or size >= 10 and 1 or size >= 1 and 2 or 3) .. "f"):format(value)
end

-- The median, least and greatest of what `figure(round)` gives.
local function spread(rounds, figure)
    local values = {}
    for round = 1, rounds do
        values[round] = figure(round)
    end
    table.sort(values)
    return (values[(rounds + 1) // 2] + values[rounds // 2 + 1]) / 2, values[1], values[rounds]
end

local function program_row(entry)
    if entry.failure then
        return row(entry.program.name, entry.size, "FAILED", "", "")
    end
    local function median(metric, factor)
        return number(factor * spread(#entry.runs, function(round)
            return entry.runs[round][metric]
        end))
    end
    row(entry.program.name, entry.size, median("wall", 1e3), median("cpu", 1e3), median("memory", 1e-6))
end

-- A target's label, its unit, and the function that makes its figure from one round's runs.
local function interpret(target)
    if target.figure then
        return target.label, target.unit or "×", target.figure
    end
    local metric = target.on or "wall"
    local label = (target.speedup and "%s: speed-up over %s" or "%s: %s against %s"):format(
        target[1],
        target.speedup and target[2] or METRICS[metric] or metric,
        target[2]
    )
    local function ratio(ours, theirs)
        return target.speedup and theirs[metric] / ours[metric] or ours[metric] / theirs[metric]
    end
    return target.label or label, "×", ratio
end

local function judge(target, value, unit)
    if target.at_most then
        return "≤ " .. target.at_most .. unit, value <= target.at_most and "met" or "MISSED"
    elseif target.at_least then
        return "≥ " .. target.at_least .. unit, value >= target.at_least and "met" or "MISSED"
    end
    return "", ""
end

-- Returns the verdict, or nothing if one of the target's programs was left out.
local function target_row(target, entries)
    local label, unit, figure = interpret(target)
    for _, name in ipairs(target) do
        if not entries[name] then
            return
        elseif entries[name].failure then
            return row(label, "", "", "", "FAILED")
        end
    end
    local median, least, greatest = spread(#entries[target[1]].runs, function(round)
        local runs = {}
        for index, name in ipairs(target) do
            runs[index] = entries[name].runs[round]
        end
        return figure(table.unpack(runs))
    end)
    local bound, verdict = judge(target, median, unit)
    row(label, number(median) .. unit, number(least) .. " to " .. number(greatest), bound, verdict)
    return verdict
end

-- Prints the workload's tables, and adds to the counts `met`, `missed` and `failed` in `tally`.
function report.workload(spec, entries, tally)
    print(("\n### %s: %s"):format(spec.name, spec.title))
    header("program", "size", "wall, ms", "CPU, ms", "peak memory, MB")
    for _, entry in ipairs(entries) do
        program_row(entry)
        if entry.failure then
            io.stderr:write(("%s, %s: %s\n"):format(spec.name, entry.program.name, entry.failure))
            tally.failed = tally.failed + 1
        end
    end
    header("figure", "median", "range", "target", "verdict")
    for _, target in ipairs(spec.targets) do
        local verdict = (target_row(target, entries) or ""):lower()
        if tally[verdict] then
            tally[verdict] = tally[verdict] + 1
        end
    end
    io.stdout:flush()
end

return report
