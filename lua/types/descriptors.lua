---@meta pool.native.descriptors
-- engine/io/descriptor.c. Private. Each `name` is for error messages.

---@class pool.Descriptor
---@field read fun(self, name: string): string|false|nil false if it would have to wait; nil at the end
---@field write fun(self, name: string, bytes: string, written: integer): integer
---@field number fun(self, name: string): integer
---@field shut fun(self)
---@field close fun(self)

---@class pool.Descriptors
---@field poll fun(fd: integer, direction: "r"|"w", name: string)
local descriptors = {}

return descriptors
