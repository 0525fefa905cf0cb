-- The check that values_fuzz.c runs on each input.
local encode, decode = ...

local CLASS = {}

local function class_of(name)
    return #name == 1 and CLASS or nil -- short names, which the fuzzer can find
end

local function name_of(metatable)
    return metatable == CLASS and "c" or nil
end

--- What a value holds, as counts that depend neither on addresses nor on the order of keys.
local function census(root)
    local counts, seen, pending = {}, {}, { root }
    local function describe(value)
        if type(value) == "table" then
            pending[#pending + 1] = value
            return getmetatable(value) and "object" or "table"
        elseif math.type(value) == "float" then
            return "float " .. string.pack("d", value)
        end
        return type(value) .. " " .. tostring(value)
    end
    counts[describe(table.remove(pending))] = 1
    while pending[1] do
        local current = table.remove(pending)
        for key, value in next, not seen[current] and current or {} do
            local entry = describe(key) .. " = " .. describe(value)
            counts[entry] = (counts[entry] or 0) + 1
        end
        seen[current] = true
    end
    return counts
end

return function(bytes)
    local value = decode(bytes, class_of)
    if value == nil then
        return
    end
    local stored, refused = encode(value, name_of)
    assert(not refused, refused)
    if not stored then
        return -- shared tables, met in another order, can lie too deep
    end
    local before, after = census(value), census(decode(stored, class_of))
    for entry, count in pairs(before) do
        assert(after[entry] == count, entry)
        after[entry] = nil
    end
    assert(next(after) == nil)
end
