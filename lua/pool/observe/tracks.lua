-- Tracks and their lanes. Calls of one name, or from one line, share a track.
--
-- Invariant: a lane holds one item at a time. It belongs to one worker number, which gets a further
-- lane if it is in use twice: by calls that overlap, or by a task that lends its slot.
local text = require "pool.observe.text"

---@class pool.Track
---@field name string printable
---@field number integer in order of first use
---@field lanes integer
---@field workers integer[] of each lane
---@field private free table<integer, integer[]> each worker's idle lanes
local Track = {}
Track.__index = Track

-- A script may make up a name for each call.
local MOST_TRACKS = 100

local count, rest = 0, nil
---@type table<string, {count: integer, [integer]: pool.Track}> by name, then by clock
local named = {}

---@param name string
---@return pool.Track
local function new(name)
    count = count + 1
    return setmetatable({ name = name, number = count, lanes = 0, workers = {}, free = {} }, Track)
end

---Each simulation has a clock of its own, and so tracks of its own.
---@param name string
---@param clock integer
---@return pool.Track
function Track.find(name, clock)
    local namesakes = named[name] or { count = 0 }
    if namesakes[clock] then
        return namesakes[clock]
    elseif count >= MOST_TRACKS then
        rest = rest or new "other calls"
        return rest
    end
    named[name], namesakes.count = namesakes, namesakes.count + 1
    namesakes[clock] = new(text.printable(name) .. (namesakes.count > 1 and " #" .. namesakes.count or ""))
    return namesakes[clock]
end

---@param worker integer
---@return integer lane
function Track:take_lane(worker)
    local lane = self.free[worker] and table.remove(self.free[worker])
    if not lane then
        lane = self.lanes + 1
        self.lanes, self.workers[lane] = lane, worker
    end
    return lane
end

---@param worker integer
---@param lane integer
function Track:free_lane(worker, lane)
    local free = self.free[worker] or {}
    self.free[worker], free[#free + 1] = free, lane
end

---@return integer[] lanes with each worker's side by side
function Track:lanes_by_worker()
    local lanes, workers = {}, self.workers
    for lane = 1, self.lanes do
        lanes[lane] = lane
    end
    table.sort(lanes, function(a, b)
        return workers[a] < workers[b] or (workers[a] == workers[b] and a < b)
    end)
    return lanes
end

return Track
