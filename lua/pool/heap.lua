-- A binary heap of tables, least `rank` first, then least `order`.

---@class pool.Ranked
---@field rank number
---@field order integer

---@class pool.Heap
---@field [integer] pool.Ranked
---@field size integer
local Heap = {}
Heap.__index = Heap

---@return pool.Heap
function Heap.new()
    return setmetatable({ size = 0 }, Heap)
end

---@param entry pool.Ranked
function Heap:push(entry)
    local index, rank, order = self.size + 1, entry.rank, entry.order
    self.size = index
    while index > 1 do
        local parent = self[index >> 1]
        if parent.rank < rank or (parent.rank == rank and parent.order < order) then
            break
        end
        self[index], index = parent, index >> 1
    end
    self[index] = entry
end

---@return any
function Heap:peek()
    return self[1]
end

---@return any
function Heap:pop()
    local top, size = self[1], self.size - 1
    if size < 0 then
        return nil
    end
    local last = self[size + 1]
    self[size + 1], self.size = nil, size
    local index, rank, order = 1, last.rank, last.order
    while index * 2 <= size do
        local below = index * 2
        local child, right = self[below], self[below + 1]
        if
            right and (right.rank < child.rank or (right.rank == child.rank and right.order < child.order))
        then
            below, child = below + 1, right
        end
        if rank < child.rank or (rank == child.rank and order < child.order) then
            break
        end
        self[index], index = child, below
    end
    if size > 0 then
        self[index] = last
    end
    return top
end

return Heap
