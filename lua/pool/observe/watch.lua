-- Sets up those who watch a call or a pool: its progress, and the command's timeline and trace.
local core = require "pool.core"

---The wait between two attempts; false if there is to be no other.
---@alias pool.Pause fun(item: any, err: pool.Error, failed: integer): boolean

---The steps of a call that watchers may wrap, and what they need to be told.
---@class pool.Watch
---@field name string
---@field attempt? fun(timeout: integer?, fn: function, item: any): boolean, any replaces core.attempt
---@field wrap_pause fun(pause: pool.Pause): pool.Pause
---@field start fun(crew: pool.Crew)
---@field finish fun(): pool.Error?

---What the command's options ask for; engine/cli/watch.c makes it.
---@class pool.Watching
---@field progress boolean
---@field records boolean any of the next three is there
---@field timeline boolean
---@field write_picture? fun(svg: string)
---@field write_trace? fun(event: string) adds to the array
---@field origin fun(): zero: integer, clock: integer the second tells one simulation from another

local watch = {}

-- These only run other calls side by side.
local COMBINATORS = { ["pool.all"] = true, ["pool.race"] = true, ["pool.any"] = true }

local function nothing() end

---@param pause pool.Pause
---@return pool.Pause
local function as_it_is(pause)
    return pause
end

---@param settings pool.Settings
---@param label string
---@return pool.Watch
local function new(settings, label)
    local name = settings.name or core.position():gsub("^.*/", "")
    return { name = name == "" and label or name, wrap_pause = as_it_is, start = nothing, finish = nothing }
end

---@param settings pool.Settings
---@return boolean
local function wants_progress(settings)
    if settings.progress ~= nil then
        return settings.progress ~= false
    end
    return core.watching ~= nil and core.watching.progress and not core.is_watched()
end

---@param call pool.Call
---@return pool.Watch?
function watch.call(call)
    if COMBINATORS[call.label] then
        return nil
    end
    call.watched = true
    local self, settings, finish = new(call.settings, call.label), call.settings, call.finish
    -- The command gives a pool one bar, for all its calls.
    if wants_progress(settings) and (settings.progress or not call.flow or not call.flow.slots) then
        require("pool.observe.progress").of_call(self, call)
    end
    if core.watching and core.watching.records then
        require("pool.observe.recorder").of_call(self, call)
    end
    function call.finish(owner)
        finish(owner)
        local failure = self.finish()
        if failure then
            call.deliver(false, failure)
        end
    end
    return self
end

---@param shop pool.Workshop
---@return pool.Watch
function watch.pool(shop)
    local self = new(shop.settings, "pool.new")
    if wants_progress(shop.settings) then
        require("pool.observe.progress").of_pool(self, shop)
    end
    if core.watching and core.watching.records then
        require("pool.observe.recorder").of_pool(self, shop)
    end
    return self
end

return watch
