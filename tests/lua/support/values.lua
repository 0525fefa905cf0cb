-- Random Lua values, with cycles and sharing, and an exact comparison of two such graphs.
local values = {}

local EDGES =
    { 0, -1, math.maxinteger, math.mininteger, 0.0, -0.0, 1 / 3, 2 ^ 63, 1 / 0, 0 / 0, "", true, false }

local function random_string()
    local bytes = {}
    for index = 1, math.random(0, 100) do
        bytes[index] = string.char(math.random(0, 255))
    end
    return table.concat(bytes)
end

function values.random(depth, made)
    local roll = made and math.random(8) or 8
    made = made or {}
    if roll == 1 then
        return EDGES[math.random(#EDGES)]
    elseif roll == 2 then
        return math.random(0) >> math.random(0, 63)
    elseif roll == 3 then
        return (string.unpack("d", string.pack("j", math.random(0))))
    elseif roll == 4 then
        return made[math.random(#made)]
    elseif roll == 5 or depth == 0 then
        made[#made + 1] = random_string()
        return made[#made]
    end
    local result = {}
    made[#made + 1] = result
    for index = 1, math.random(0, 6) do
        result[index] = math.random(6) > 1 and values.random(depth - 1, made) or nil
    end
    for _ = 1, math.random(0, 4) do
        local keys =
            { random_string(), math.random(0), math.random() + 0.5, true, false, 1 << math.random(40) }
        result[keys[math.random(#keys)]] = values.random(depth - 1, made)
    end
    return result
end

--- Says how two values differ, in content or in what is shared; nil if they do not.
function values.difference(a, b, twins)
    twins = twins or {}
    if type(a) ~= type(b) or math.type(a) ~= math.type(b) then
        return ("%s became %s"):format(a, b)
    elseif math.type(a) == "float" then
        return string.pack("d", a) ~= string.pack("d", b) and ("%a became %a"):format(a, b) or nil
    elseif type(a) ~= "table" then
        return a ~= b and ("%q became %q"):format(a, b) or nil
    elseif twins[a] or twins[b] then
        return twins[a] ~= b and "sharing changed" or nil
    end
    twins[a], twins[b] = b, a
    for _, side in ipairs { a, b } do
        for key in pairs(side) do
            local problem = values.difference(a[key], b[key], twins)
            if problem then
                return problem
            end
        end
    end
end

return values
