-- A TCP server on 127.0.0.1 that prints its port, and does what the first byte of each connection says.
-- Runs under stock Lua, with lua-luv.
package.path = "scripts/demo/?.lua;" .. package.path
local httpd = require "httpd"
local uv = require "luv"

local function echo(socket, bytes)
    if bytes == nil then
        socket:shutdown(function()
            socket:close()
        end)
    else
        socket:write(bytes)
    end
end

local BEHAVIOURS = {
    e = echo,
    -- Echoes up to a full stop, then hangs up.
    h = function(socket, bytes)
        echo(socket, bytes and bytes:match "^[^.]*")
        if bytes and bytes:find(".", 1, true) then
            socket:read_stop()
            echo(socket, nil)
        end
    end,
    r = function(socket)
        socket:close_reset()
    end,
    -- Stalls: never reads again.
    s = function(socket)
        socket:read_stop()
    end,
}

local listener = uv.new_tcp()
assert(listener:bind("127.0.0.1", 0))
assert(listener:listen(1024, function()
    local socket, behave = uv.new_tcp(), nil
    listener:accept(socket)
    socket:read_start(function(_, bytes)
        if bytes and not behave then
            behave, bytes = BEHAVIOURS[bytes:sub(1, 1)], bytes:sub(2)
        end
        (behave or echo)(socket, bytes)
    end)
end))
print(listener:getsockname().port)
io.flush()
httpd.run()
