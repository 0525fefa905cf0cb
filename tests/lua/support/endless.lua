-- Runs the mixed workload until something stops it, and prints a line for each job. Its children have
-- FOLDER among their arguments.
-- usage: endless.lua SEED ORIGIN PORT FOLDER
local pool = require "pool"

local seed, origin, port, folder = ...
local jobs, names = require "support.workload"(origin, math.tointeger(port), folder)

local function linger(seconds)
    pool.try(pool.exec, { "sh", "-c", "sleep 300; :", folder }, { timeout = seconds, stdout = print })
end

table.move({ "child", "child_on_a_thread" }, 1, 2, #names + 1, names)
function jobs.child(n)
    linger(n % 50 / 1000)
end
function jobs.child_on_a_thread(n)
    pool.each({ n % 50 / 1000 }, linger, { threads = true })
end

math.randomseed(math.tointeger(seed))
pool.each(pool.range(math.huge), function(n)
    jobs[names[math.random(#names)]](n)
    print(n)
end, 12)
