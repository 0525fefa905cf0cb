local pool = require "pool"

local trips, shape = math.tointeger(arg[1]), arg[2]

local payload = shape == "string" and ("x"):rep(1000000) or {}
for index = 1, shape == "string" and 0 or 10000 do
    payload[shape == "list" and index or "key" .. index] = index
end

local function payloads()
    trips = trips - 1
    return trips >= 0 and payload or nil
end

local function echo(value)
    return value
end

local started, total = pool.now(), 0
for outcome in pool.stream(payloads, echo, { threads = true, limit = 1, buffer = 1 }) do
    total = total + (shape == "keyed" and outcome.value.key10000 or #outcome.value)
end
print("@copying " .. pool.now() - started)
print(total)
