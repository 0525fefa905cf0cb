-- What every kind of installation must run: commands, threads, and an extension on both sides.
local pool = require "pool"
local json, json_path = require "pool.json"

local words = pool.map({ "one", "two", "three" }, function(word)
    return pool.exec({ "tr", "a-z", "A-Z" }, { stdin = word }).stdout
end, 2)
local measured = pool.map(words, function(word)
    return json.encode { word, #word }
end, { threads = true, limit = 2 })
print(json.encode(measured))
print(json_path)
