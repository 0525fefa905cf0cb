local cqueues = require "cqueues"

local size = math.tointeger(arg[1])

local woken = 0
local function nap()
    cqueues.sleep(0.1)
    woken = woken + 1
end

local controller = cqueues.new()
for _ = 1, size do
    controller:wrap(nap)
end
assert(controller:loop())
print(woken)
