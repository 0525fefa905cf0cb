#!/usr/bin/env luapool
-- Runs topics.lua against a made-up forum on 127.0.0.1, whose log goes to stderr. Needs no network.
local pool = require "pool"

local folder = arg[0]:match "^.*/" or ""
local address = pool.channel(1)

local function on_server_line(line)
    if line:find "^http://" then
        address:send(line)
    else
        io.stderr:write("server: ", line, "\n")
    end
end

-- When the job ends, the race cancels the server, which ends its process.
pool.race {
    server = function()
        pool.exec({ "lua5.4", "-E", folder .. "demo/server.lua" }, { stdout = on_server_line })
    end,
    job = function()
        assert(loadfile(folder .. "topics.lua"))(address:recv())
    end,
}
