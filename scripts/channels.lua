#!/usr/bin/env luapool
local USAGE = [[
usage: channels.lua [--real]

A worker pool as Go writes it: three workers read a channel of jobs and write a channel of results.
A first call of 1 s says how many jobs there are; they take 1, 2, 3, 1, 2, 3... s.

  --real  use the real clock in place of the virtual one
]]
local command_line = require "lib.command_line"
local pool = require "pool"

local options = command_line.parse(arg, USAGE, {}, { real = command_line.flag })

local function ask_how_many()
    pool.sleep(1)
    return 10
end

local function run()
    local started, jobs, results = pool.now(), pool.channel(10), pool.channel(10)

    local function produce()
        for job = 1, ask_how_many() do
            jobs:send(job)
        end
        jobs:close()
    end

    local function work(worker)
        for job in jobs do
            pool.sleep((job - 1) % 3 + 1)
            results:send { job = job, worker = worker }
        end
    end

    local function run_workers()
        pool.each(pool.range(3), work, 3)
        results:close()
    end

    local function collect()
        for result in results do
            print(("%4.1f s  worker %d ended job %d"):format(pool.now() - started, result.worker, result.job))
        end
    end

    -- If one of the three fails, the others are cancelled: none is left waiting on a channel.
    pool.all { produce, run_workers, collect }
    print(("%4.1f s  in all"):format(pool.now() - started))
end

if options.real then
    run()
else
    pool.simulate(run)
end
