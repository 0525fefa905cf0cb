-- Watches one call or pool from inside its tasks, and checks the engine's promises against what it sees.
--
-- All times in a scenario are whole seconds, so at any half second the engine is at rest.
local pool = require "pool"

local Monitor = {}
Monitor.__index = Monitor

--- `violations` is shared by a whole scenario: an assertion inside a task could be retried or swallowed.
function Monitor.new(items, options, violations)
    return setmetatable({
        items = items,
        options = options,
        violations = violations,
        limit = options.limit,
        allowed = options.retry and options.retry.attempts or 1,
        active = 0, -- attempts that hold a slot of their own
        alive = 0,
        starts = {},
        held_until = {},
        in_group = { 0, 0, 0 },
    }, Monitor)
end

function Monitor:check(condition, promise)
    if not condition then
        table.insert(self.violations, ("at %g: %s"):format(pool.now(), promise))
    end
end

function Monitor:starts_within(rate, group)
    local count = 0
    for _, start in ipairs(self.starts) do
        if start.time > pool.now() - rate.per and (not group or start.group == group) then
            count = count + 1
        end
    end
    return count
end

function Monitor:is_held(item)
    return (self.held_until[self.options.group and item.group or 0] or 0) > pool.now()
end

function Monitor:attempt_begins(item)
    local options = self.options
    item.attempts = item.attempts + 1
    if item.attempts == 1 then
        item.in_slot, self.in_group[item.group] = true, self.in_group[item.group] + 1
        self:check(not self.paused, "nothing starts while the pool is paused")
        self:check(self.active < self.limit, "never over the limit")
        self:check(not self.stopped, "nothing starts after a failure has stopped the call")
        self:check(
            self.in_group[item.group] <= (options.group_limit or math.huge),
            "never over a group's limit"
        )
    end
    self.active, self.alive = self.active + 1, self.alive + 1
    table.insert(self.starts, { time = pool.now(), group = item.group })
    self:check(not self.ended, "nothing starts after the call")
    self:check(item.attempts <= self.allowed and not item.succeeded, "no attempt too many")
    self:check(pool.current().attempt == item.attempts, "pool.current counts attempts")
    self:check(not self:is_held(item), "nothing starts during a hold")
    self:check(
        not options.rate or self:starts_within(options.rate) <= options.rate.count,
        "never over the rate"
    )
    local rate = options.group_rate
    self:check(not rate or self:starts_within(rate, item.group) <= rate.count, "never over a group's rate")
end

function Monitor:leave_slot(item)
    if item.in_slot then
        item.in_slot, self.in_group[item.group] = false, self.in_group[item.group] - 1
    end
end

function Monitor:attempt_ends(item, err)
    self.active, self.alive = self.active - 1, self.alive - 1
    item.succeeded = err == nil
    item.failed = err and err.kind ~= "cancelled" and item.attempts == self.allowed
    if err and err.retry_after and self.options.retry then
        local key = self.options.group and item.group or 0
        self.held_until[key] = math.max(self.held_until[key] or 0, pool.now() + err.retry_after)
    end
    if not err or item.attempts == self.allowed then
        self:leave_slot(item)
    end
    if item.failed and self.stops_on_failure then
        self.stopped = true
    end
end

function Monitor:could_start(item)
    local options = self.options
    return item.attempts == 0
        and item.offered
        and not item.cancelled
        and not self:is_held(item)
        and self.in_group[item.group] < (options.group_limit or math.huge)
        and not (options.rate and self:starts_within(options.rate) >= options.rate.count)
        and not (
            options.group_rate
            and self:starts_within(options.group_rate, item.group) >= options.group_rate.count
        )
end

--- Call at a half second, while the call is not being stopped.
function Monitor:check_no_slot_idles()
    local occupied, retrying = 0, {}
    for _, item in ipairs(self.items) do
        if item.in_slot then
            occupied, retrying[item.group] =
                occupied + 1, retrying[item.group] or item.attempts > 0 and self.allowed > 1
        end
    end
    if occupied >= self.limit or self.paused then
        return
    end
    for _, item in ipairs(self.items) do
        -- A retry that waits for the call's rate goes before the new items of its group.
        local yields = self.options.rate and retrying[item.group]
        self:check(yields or not self:could_start(item), "no slot idles without a reason")
    end
end

--- `reported` holds the items whose failure the caller was told of.
function Monitor:call_ends(reported, complete)
    self.ended = true
    self:check(self.alive == 0, "nothing is alive after the call")
    for _, item in ipairs(self.items) do
        self:check(reported[item] or not item.failed, "no failure is lost")
        self:check(not (reported[item] and item.attempts == 0), "no failure is made up")
        if complete and not item.cancelled then
            self:check(item.succeeded or reported[item], "a timeout is reported like any failure")
            self:check(
                item.succeeded or item.attempts == self.allowed,
                "each item runs, as often as its retries say"
            )
        end
    end
end

return Monitor
