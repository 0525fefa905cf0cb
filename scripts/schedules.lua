#!/usr/bin/env luapool
local USAGE = [[
usage: schedules.lua [--real] [--unit SECONDS]

Times five ways to run ten items, after a first call of 1 s that says how many there are.
Even items take 1 s each; uneven ones take 1, 2, 3, 1, 2, 3... s.

  --real          use the real clock, which takes 25 s, in place of the virtual one
  --unit SECONDS  scale every duration by this (1)
]]
local command_line = require "lib.command_line"
local pool = require "pool"

local options = command_line.parse(arg, USAGE, {}, { real = command_line.flag, unit = command_line.seconds })
local unit = options.unit or 1

local DURATIONS = {
    even = function()
        return unit
    end,
    uneven = function(item)
        return ((item - 1) % 3 + 1) * unit
    end,
}

local function with_limit(limit)
    return function(items, work)
        pool.each(items, work, limit)
    end
end

local function in_lock_step(items, work)
    for batch in pool.chunks(items, 3) do
        pool.each(batch, work, math.huge)
    end
end

-- As fast as a pool here, but only because whoever wrote it knew each item's duration.
local function in_chosen_batches(_, work)
    for _, batch in ipairs { { 1, 4, 7 }, { 2, 5, 8 }, { 3, 6, 9 }, { 10 } } do
        pool.each(batch, work, math.huge)
    end
end

local function in_a_pool(items, work)
    pool.map(items, work, 3)
end

local STRATEGIES = {
    { name = "one at a time", run = with_limit(1) },
    { name = "all at once", run = with_limit(math.huge) },
    { name = "lock-step batches of 3", run = in_lock_step },
    { name = "batches {1,4,7} {2,5,8} {3,6,9} {10}", run = in_chosen_batches },
    { name = "pool.map(tasks, fn, 3)", run = in_a_pool },
}

local function seconds(time)
    return (("%.2f"):format(time):gsub("%.?0+$", ""))
end

local function ask_how_many()
    pool.sleep(unit)
    return 10
end

local function measure(strategy, duration_of)
    local started, endings = pool.now(), {}
    strategy.run(pool.range(ask_how_many()), function(item)
        pool.sleep(duration_of(item))
        endings[#endings + 1] = ("%d@%s/%d"):format(
            item,
            seconds(pool.now() - started),
            pool.current().worker
        )
    end)
    return { total = seconds(pool.now() - started) .. " s", endings = table.concat(endings, " ") }
end

local function shared_iterator_log()
    local log = {}
    pool.each(pool.range(9), function(item)
        log[#log + 1] = "start " .. item
        pool.sleep(unit)
        log[#log + 1] = "done " .. item
    end, 2)
    return table.concat(log, ", ")
end

local function report()
    -- The runs only sleep, so they can all go at once without delaying each other.
    local runs = pool.map(STRATEGIES, function(strategy)
        return pool.map(DURATIONS, function(duration_of)
            return measure(strategy, duration_of)
        end)
    end)
    local row = "%-38s %8s %8s"
    print(row:format("strategy", "even", "uneven"))
    for index, strategy in ipairs(STRATEGIES) do
        print(row:format(strategy.name, runs[index].even.total, runs[index].uneven.total))
    end
    print("\nThe pool ends the uneven items in this order, as item@second/worker:")
    print(runs[#runs].uneven.endings)
    print "\nTwo workers that share an iterator of nine items:"
    print(shared_iterator_log())
end

if options.real then
    report()
else
    pool.simulate(report)
end
