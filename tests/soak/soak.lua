-- Runs a mixed workload for a while, and fails if what the process holds keeps growing. See run.sh.
local pool = require "pool"
local redis = require "pool.redis"
local servers = require "support.servers"
local test = require "support.test"
local usage = require "support.usage"

local SAMPLES, BATCH = 20, 200
-- Kept connections, idle threads and the allocator's spare pages come and go within these margins.
local MARGINS = { lua_kib = 128, resident_kib = 4096, descriptors = 4, threads = 2 }

local seconds = assert(tonumber(table.remove(arg, 1)), "the duration must be a number of seconds")

local function measure()
    collectgarbage()
    collectgarbage()
    return {
        lua_kib = collectgarbage "count" // 1,
        resident_kib = usage.status "VmRSS",
        descriptors = usage.descriptors(),
        threads = usage.status "Threads",
    }
end

local function median(samples, first, last, field)
    local values = {}
    for index = first, last do
        values[#values + 1] = samples[index][field]
    end
    table.sort(values)
    return values[(#values + 1) // 2]
end

test.real("memory, descriptors and threads stay flat", function()
    local jobs, names = require "support.workload"(servers.scripted(), servers.tcp(), test.folder())
    local url = require("support.redis").server().url
    local function use_queue(n)
        local queue <close> = redis.queue(url, "soak" .. n)
        queue:push_all(pool.range(20))
        queue:seal()
        test.equal(queue:work(tostring, 4).done, 20)
        queue:delete()
    end

    -- One job in five is cancelled somewhere on its way.
    local function run_job(n)
        local job = jobs[names[math.random(#names)]]
        if math.random(5) > 1 then
            return job(n)
        end
        local ok, err = pool.try(pool.timeout, math.random() / 100, job, n)
        assert(ok or err.kind == "timeout", err)
    end

    math.randomseed(1)
    -- Idle threads are kept, so wider batches first bring their number to its peak.
    for _, job in pairs(jobs) do
        pool.each(pool.range(BATCH), job, 32)
    end
    local lasting <close> = pool.new(16)
    local samples, done, start = {}, 0, pool.now()
    for sample = 1, SAMPLES do
        repeat
            done = done + lasting:each(pool.range(done + 1, done + BATCH), run_job)
            use_queue(done)
        until pool.now() - start > seconds * sample / SAMPLES
        samples[sample] = measure()
        local now = samples[sample]
        local line = "%4.0f s %8d jobs: %5d KiB in Lua, %6d KiB resident, %3d descriptors, %3d threads"
        print(
            line:format(pool.now() - start, done, now.lua_kib, now.resident_kib, now.descriptors, now.threads)
        )
    end

    -- The first quarter warms up.
    for field, margin in pairs(MARGINS) do
        local early = median(samples, SAMPLES // 4 + 1, SAMPLES // 2, field)
        local late = median(samples, SAMPLES * 3 // 4 + 1, SAMPLES, field)
        assert(late <= early + margin, ("%s grew from %d to %d"):format(field, early, late))
    end
end)

test.run()
