-- Results as a journal stores them. They are data: no function goes in, and none can come out.
local core = require "pool.core"
local errors = require "pool.errors"
local values = require "pool.native.values"

local codec = {}

-- The metatables that a stored table may have. These names are part of the format.
local CLASSES = {
    ["json.array"] = { module = "pool.json", field = "array_metatable" },
    ["http.Response"] = { module = "pool.http", field = "Response" },
}
local CANNOT_STORE = "resume cannot store the result"
local LONGEST = 900 * 1000 * 1000 -- SQLite takes 10^9 bytes for a whole row

---@param value any a metatable, or neither table nor plain data
---@return string? name
---@return string? refusal
local function classify(value)
    for name, class in next, CLASSES do
        local module = values.loaded[class.module]
        if type(module) == "table" and rawequal(module[class.field], value) then
            return name
        end
    end
    local kind = type(value)
    local what = kind == "table" and "table with a metatable" or kind == "thread" and "coroutine" or kind
    return nil, ("a %s; return plain data"):format(what)
end

---@param name string
---@return table
local function resolve(name)
    local class = CLASSES[name]
    if not class then
        errors.raise("failed", "a stored value is damaged")
    end
    return core.extension(class.module)[class.field]
end

local NAMING = { {}, classify, resolve }

---@param value any
---@return string
function codec.encode(value)
    local bytes = values.parcel(value, NAMING, CANNOT_STORE):bytes()
    if #bytes > LONGEST then
        errors.raise("limit", "%s: it takes more than %d bytes", CANNOT_STORE, LONGEST)
    end
    return bytes
end

---@param bytes string any bytes
---@return any
function codec.decode(bytes)
    return values.from_bytes(bytes, NAMING)
end

return codec
