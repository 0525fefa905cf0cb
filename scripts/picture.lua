#!/usr/bin/env luapool
-- The README's picture: the same ten items in lock-step batches, and in a pool.
--
--     scripts/run.sh --timeline=docs/schedules.svg scripts/picture.lua
local pool = require "pool"

local function ask_how_many()
    pool.sleep(1)
    return 10
end

-- Items take 1, 2, 3, 1, 2, 3... s.
local function work(item)
    pool.sleep((item - 1) % 3 + 1)
end

local function in_lock_step(items, options)
    for batch in pool.chunks(items, 3) do
        pool.each(batch, work, options)
    end
end

local function in_a_pool(items, options)
    pool.map(items, work, options)
end

-- Calls of one name share a track, and each simulation starts at 0.
local function run(name, strategy)
    local options = { limit = 3, name = name }
    local count = pool.map({ "list" }, ask_how_many, options)[1]
    strategy(pool.range(count), options)
    print(("%s: %g s"):format(name, pool.now()))
end

pool.simulate(run, "Batches of 3, each waiting for its slowest item", in_lock_step)
pool.simulate(run, "pool.map(items, fn, 3)", in_a_pool)
