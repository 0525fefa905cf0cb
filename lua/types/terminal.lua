---@meta pool.native.terminal
-- engine/io/terminal.c: stderr, also in a state that has no io library. Private.

---@class pool.Terminal
---@field size fun(): columns: integer?, rows: integer, colour: boolean nothing unless it may be drawn on
---@field write fun(text: string)
---@field claim fun(): boolean has RESTORE written at exit and on Ctrl-Z; false unless a claim still holds
---@field RESTORE string lets the whole screen scroll again, and erases all below the cursor
local terminal = {}

return terminal
