local json, decodes = require(arg[2]), math.tointeger(arg[3])

local file <close> = assert(io.open "document.json")
local text = file:read "a"

local started, sum = os.clock(), 0
for _ = 1, decodes do
    for _, topic in ipairs(json.decode(text).topics) do
        sum = sum + topic.id
    end
end
print("@decoding " .. os.clock() - started)
print(math.tointeger(sum))
