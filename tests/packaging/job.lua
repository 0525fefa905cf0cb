-- What every kind of installation must run: commands, threads, an extension on both sides, and a journal.
local pool = require "pool"
local json, json_path = require "pool.json"

local items, journal = { "one", "two", "three" }, os.tmpname()
pool.map(items, function(word)
    return pool.exec({ "tr", "a-z", "A-Z" }, { stdin = word }).stdout
end, { limit = 2, resume = { path = journal, keep = true } })
local words = pool.map(items, error, { resume = { path = journal, keep = true } })
os.remove(journal)

local measured = pool.map(words, function(word)
    return json.encode { word, #word }
end, { threads = true, limit = 2 })
print(json.encode(measured))
print(json_path)
