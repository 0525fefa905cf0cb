---@meta pool.native.values
-- engine/threads/values.c. Private.

---What crosses by name, and what not at all.
---@class pool.Naming
---@field [1] table<any, string> the values that are known to have a name
---@field [2] fun(value: any): name: string?, refusal: string? for metatables, functions and userdata
---@field [3] fun(name: string): any
---@field [4] fun(copy: function) told of each Lua function that arrives

---A packed value.
---@class pool.Parcel

---@class pool.Values
---@field parcel fun(value: any, naming: pool.Naming, what: string): pool.Parcel
---@field upvalue fun(fn: function, index: integer): name: string?, value: any
---@field author fun(fn: function): "C"|"luapool"|"user"
---@field loaded table<string, any> package.loaded
---@field globals table
local values = {}

return values
