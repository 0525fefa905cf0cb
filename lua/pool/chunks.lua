-- pool.chunks: a source's items, gathered into lists as they are asked for.
local check = require "pool.check"
local errors = require "pool.errors"
local source = require "pool.source"

---@class pool.Chunks
---@field package pull? fun(): any
---@field package close? fun()
---@field package size number
---@field package failure pool.Error|false held back until the items before it have been handed out
---@overload fun(): any[]?
local Chunks = { __name = "pool.Chunks" }
source.refuse_use_as_list(Chunks)

---@param chunks pool.Chunks
---@param chunk any[]
local function fill(chunks, chunk)
    while chunks.pull and #chunk < chunks.size do
        local item = chunks.pull()
        chunk[#chunk + 1] = item
        if item == nil then
            chunks.pull = nil
        end
    end
end

---@return any[]?
function Chunks:__call()
    local chunk = {}
    local ok, err = xpcall(fill, errors.adopt, self, chunk)
    if not ok then
        self.pull, self.failure = nil, err --[[@as pool.Error]]
    end
    local failure = self.failure
    if #chunk > 0 and not errors.is_cancellation(failure) then
        return chunk
    elseif failure then
        self.failure = false
        error(failure, 0)
    end
end

function Chunks:__close()
    local close = self.close
    self.pull, self.close = nil, nil
    if close then
        close()
    end
end

---@param items any
---@param size integer
---@return pool.Chunks
return function(items, size)
    size = check.limit(size, "pool.chunks: the size")
    local feed = source.feed(items, "pool.chunks")
    return setmetatable(
        { pull = source.puller(feed), close = feed.close, size = size, failure = false },
        Chunks --[[@as table]]
    )
end
