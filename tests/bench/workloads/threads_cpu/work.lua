-- The items' work, for every program here.
local work = {}

local STEPS = 700000 -- a multiple of 7
-- The mean is 4, as for even items. The pattern repeats, so the two halves of a run weigh the same.
local UNEVEN = { 1, 1, 16, 2, 1, 8, 1, 2 }

local function steps(item, sizes)
    return STEPS * (sizes == "even" and 4 or UNEVEN[item % #UNEVEN + 1])
end

function work.compute(item, sizes)
    local sum = 0
    for step = 1, steps(item, sizes) do
        sum = sum + step % 7
    end
    return sum
end

--- What `compute` adds up to over the items 1 to `size`, without doing the work.
function work.total(size, sizes)
    local sum = 0
    for item = 1, size do
        sum = sum + steps(item, sizes) * 3
    end
    return sum
end

return work
