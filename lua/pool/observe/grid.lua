-- How busy a track's lanes were over time, in a fixed amount of memory.
--
-- When a span falls outside the grid, neighbouring buckets of time, or neighbouring lanes, are merged.

---A span adds to `amount` in the buckets at its two ends. For those between, it only marks in `steps`
---where it starts and stops filling them, so that a long span costs no more than a short one.
---@class pool.Strip
---@field amount table<integer, number>
---@field steps table<integer, integer>

---@class pool.Grid
---@field width integer of a bucket, in nanoseconds
---@field lanes_per_row integer
---@field rows table<integer, pool.Strip> time spent in attempts
---@field pauses pool.Strip time spent in back-off
---@field failures pool.Strip how many attempts failed
local Grid = {}
Grid.__index = Grid

local BUCKETS, ROWS = 1024, 16

---@return pool.Strip
local function new_strip()
    return { amount = {}, steps = {} }
end

---@return pool.Grid
function Grid.new()
    local grid = { width = 1, lanes_per_row = 1, rows = {}, pauses = new_strip(), failures = new_strip() }
    return setmetatable(grid, Grid)
end

---Adds `strip` to `into`, whose buckets are `factor` times as wide.
---@private
---@param strip pool.Strip
---@param into pool.Strip
---@param factor integer
---@return pool.Strip into
function Grid:pour(strip, into, factor)
    local filling = 0.0
    for bucket = 0, next(strip.amount) and BUCKETS - 1 or -1 do
        filling = filling + (strip.steps[bucket] or 0)
        local amount = (strip.amount[bucket] or 0) + filling * self.width
        if amount > 0 then
            into.amount[bucket // factor] = (into.amount[bucket // factor] or 0) + amount
        end
    end
    return into
end

---@private
---@param time integer
function Grid:widen_to(time)
    local factor = 2
    while time // (self.width * factor) >= BUCKETS do
        factor = factor * 2
    end
    for row, strip in pairs(self.rows) do
        self.rows[row] = self:pour(strip, new_strip(), factor)
    end
    self.pauses = self:pour(self.pauses, new_strip(), factor)
    self.failures = self:pour(self.failures, new_strip(), factor)
    self.width = self.width * factor
end

---@private
---@param lane integer
---@return pool.Strip
function Grid:row_of(lane)
    while lane > self.lanes_per_row * ROWS do
        local merged = {}
        for row, strip in pairs(self.rows) do
            merged[(row + 1) // 2] = self:pour(strip, merged[(row + 1) // 2] or new_strip(), 1)
        end
        self.rows, self.lanes_per_row = merged, self.lanes_per_row * 2
    end
    local row = (lane - 1) // self.lanes_per_row + 1
    self.rows[row] = self.rows[row] or new_strip()
    return self.rows[row]
end

---@param lane integer
---@param state pool.SpanState
---@param from integer
---@param to integer
function Grid:add(lane, state, from, to)
    if to // self.width >= BUCKETS then
        self:widen_to(to)
    end
    local width, row = self.width, self:row_of(lane)
    local strip, first, last = state == "back-off" and self.pauses or row, from // width, to // width
    local amount, steps = strip.amount, strip.steps
    if first == last then
        amount[first] = (amount[first] or 0.0) + (to - from)
    else
        amount[first] = (amount[first] or 0.0) + (width - from % width)
        amount[last] = (amount[last] or 0.0) + to % width
        steps[first + 1] = (steps[first + 1] or 0) + 1
        steps[last] = (steps[last] or 0) - 1
    end
    if state == "failed" then
        self.failures.amount[last] = (self.failures.amount[last] or 0) + 1
    end
end

---A strip's amounts, shared out over equal columns.
---@param strip pool.Strip?
---@param columns integer
---@param length integer the time that they cover
---@return number[]
function Grid:sample(strip, columns, length)
    local cells, scale = {}, self.width / length * columns
    for column = 1, columns do
        cells[column] = 0
    end
    local amounts = strip and self:pour(strip, new_strip(), 1).amount or {}
    for bucket = 0, BUCKETS - 1 do
        local amount, left = amounts[bucket], math.min(bucket * scale, columns - scale / BUCKETS)
        local right = math.min(left + scale, columns)
        if amount == 1 then -- a lone failure must not look like two
            cells[math.floor(left) + 1] = cells[math.floor(left) + 1] + 1
        elseif amount then
            for column = math.floor(left) + 1, math.ceil(right) do
                local overlap = math.min(right, column) - math.max(left, column - 1)
                cells[column] = cells[column] + amount * overlap / (right - left)
            end
        end
    end
    return cells
end

return Grid
