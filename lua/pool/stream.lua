-- pool.stream: a mapping call that runs in the background and hands over its outcomes one by one.
local Fifo = require "pool.fifo"
local Line = require "pool.line"
local core = require "pool.core"
local errors = require "pool.errors"
local mapping = require "pool.mapping"
local ownership = require "pool.ownership"
local plans = require "pool.plan"
local source = require "pool.source"

local checkpoint, new_outcome = core.checkpoint, mapping.outcome

---@class pool.Stream
---@field package call pool.Call
---@field package queue pool.Fifo finished outcomes; if ordered, the keys of all that were pulled
---@field package finished? table<any, pool.Outcome> if ordered, by key
---@field package undelivered integer pulled, and not yet handed over
---@field package room pool.WaitQueue
---@field package news pool.WaitQueue
---@field package ended boolean the crew has nothing more to deliver
---@field package closed boolean
---@field package place pool.Place
---@operator call: pool.Outcome?
local Stream = { __name = "pool.Stream" }

---@param stream pool.Stream
---@return pool.Outcome?
local function take(stream)
    local queue, finished = stream.queue, stream.finished
    if not finished then
        return queue:pop()
    end
    local outcome = queue.size > 0 and finished[queue:peek()] or nil
    if outcome then
        finished[queue:pop()] = nil
    end
    return outcome
end

---Waits for the crew's end, once.
---@param stream pool.Stream
---@return pool.Error? failure
---@return boolean? cancelled
local function conclude(stream)
    local call = stream.call
    local _, cancelled = call.crew:join(call.label)
    if not stream.closed then
        stream.closed, stream.queue = true, Fifo.new()
        Line.remove(stream.place)
        return call.failures:summary(), cancelled
    end
end

---@param stream pool.Stream
local function wait_for_news(stream)
    local call = stream.call
    local _ <close> = call.ticket and call.ticket:borrow()
    stream.news:wait(call.label)
end

---@return pool.Outcome?
function Stream:__call()
    checkpoint "a stream"
    local outcome = take(self)
    while not outcome and not self.ended do
        wait_for_news(self)
        outcome = take(self)
    end
    if outcome then
        self.undelivered = self.undelivered - 1
        self.room:wake()
        return outcome
    end
    local failure, cancelled = conclude(self)
    if failure then
        error(failure, 0)
    elseif cancelled then
        core.raise_cancelled()
    end
end

---Cancels what still runs and waits for it. Raises a failure that the loop has not raised.
---@param in_flight any
function Stream:__close(in_flight)
    plans.stop(self.call, true)
    local failure = conclude(self)
    if failure and in_flight == nil then
        error(failure, 0)
    elseif failure then
        errors.suppress(in_flight, failure)
    end
end

-- As a source, a stream gives its values. Failed outcomes are raised when it has no more.
source.adapters[Stream] = function(stream)
    local function pull()
        for outcome in stream do
            if outcome.ok then
                return outcome.value, outcome.key
            end
            stream.call.failures:add(outcome.error)
        end
    end
    local function close()
        Stream.__close(stream)
    end
    return { kind = "keyed", from = pull, close = close, opaque = true, length = stream.call.source.length }
end

---Back-pressure: the source is pulled only while the outcomes to come have room.
---@param stream pool.Stream
local function limit_pulls(stream)
    local call = stream.call
    local settings, slots = call.settings, call.flow and call.flow.slots
    local ahead = (settings.group or settings.priority) and settings.lookahead or 0
    local limits, buffer, keys = slots or settings, settings.buffer, stream.finished and stream.queue
    source.wrap(call, function(pull)
        return function()
            while stream.undelivered >= 0.0 + limits.limit + (buffer or limits.limit) + ahead do
                stream.room:idle "its reader"
            end
            local item, key = pull()
            if item ~= nil then
                stream.undelivered = stream.undelivered + 1
                if keys then
                    keys:push(key)
                end
            end
            return item, key
        end
    end)
end

---@param stream pool.Stream
local function collect_outcomes(stream)
    local call, queue, finished, news = stream.call, stream.queue, stream.finished, stream.news
    local name, yields_failures, finish = call.name, call.settings.on_error == "finish", call.finish
    call.timed = true
    function call.deliver(ok, value, key, item, attempts, worker, started, elapsed)
        if ok or (ok == false and yields_failures and key ~= nil and not core.cancelled()) then
            local outcome = new_outcome(name, ok, value, key, item, attempts, worker, started, elapsed)
            if finished then
                finished[key] = outcome
            else
                queue:push(outcome)
            end
            news:wake_all()
        elseif ok == false then
            plans.fail(call, value, key, item, attempts)
        end
    end
    function call.finish(owner)
        finish(owner)
        stream.ended = true
        news:wake_all()
    end
end

---@param call pool.Call
---@return pool.Stream stream
---@return nil
---@return nil
---@return pool.Stream closing_value
return function(call)
    local stream = setmetatable({
        call = call,
        queue = Fifo.new(),
        finished = call.settings.ordered and {} or nil,
        undelivered = 0,
        room = core.queue(),
        news = core.queue(),
        ended = false,
        closed = false,
    }, Stream)
    limit_pulls(stream)
    collect_outcomes(stream)
    plans.start(call)
    stream.place = ownership.own {
        close = function(err)
            Stream.__close(stream, err)
        end,
    }
    return stream, nil, nil, stream
end
