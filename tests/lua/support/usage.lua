-- What this process holds of the system's resources.
local fs = require "pool.fs"

local usage = {}

--- A number from /proc/self/status, such as Threads, or VmRSS in KiB.
function usage.status(field)
    return math.tointeger(fs.read("/proc/self/status"):match(field .. ":%s*(%d+)"))
end

function usage.descriptors()
    return #fs.list "/proc/self/fd"
end

return usage
