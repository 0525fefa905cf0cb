-- The round times that a timeline's axis marks.
local text = require "pool.observe.text"

local MILLISECOND, SECOND, MINUTE, HOUR = 1e6, 1e9, 60e9, 3600e9
local CLOCK_STEPS = { 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 3 * 3600, 6 * 3600, 12 * 3600 }

---@param least number
---@return number the first of 1, 2, 5, 10, 20... that is no less
local function round_up(least)
    local power = 1.0
    while power * 5 < least do
        power = power * 10
    end
    return power * (least <= power and 1 or least <= power * 2 and 2 or 5)
end

---@param least number nanoseconds
---@return number
local function step_of(least)
    if least <= 10 * SECOND then
        return round_up(least)
    end
    for _, seconds in ipairs(CLOCK_STEPS) do
        if seconds * SECOND >= least then
            return seconds * SECOND
        end
    end
    return round_up(least / HOUR) * HOUR
end

---@param length integer nanoseconds
---@param most integer steps
---@return {share: number, label: string}[] ticks `share` is how far along the axis, from 0 to 1
return function(length, most)
    local step, unit, name = step_of(math.max(length / math.max(most, 1), 10)), 1e3, "us"
    if step >= HOUR then
        unit, name = HOUR, "h"
    elseif step >= MINUTE then
        unit, name = MINUTE, "min"
    elseif length >= SECOND then
        unit, name = SECOND, "s"
    elseif length >= MILLISECOND then
        unit, name = MILLISECOND, "ms"
    end
    local ticks = { { share = 0, label = "0" } }
    for time = step, length, step do
        ticks[#ticks + 1] = { share = time / length, label = text.brief(time / unit) .. " " .. name }
    end
    return ticks
end
