-- A small HTTP/1.1 server on 127.0.0.1 for the demo and the tests. Runs under stock Lua, with lua-luv.
local uv = require "luv"

local httpd = {}

local Connection = {}
Connection.__index = Connection

local function resume(thread, ...)
    local ok, err = coroutine.resume(thread, ...)
    if not ok then
        io.stderr:write(debug.traceback(thread, err), "\n")
        os.exit(1)
    end
end

--- A function that resumes the running coroutine.
function httpd.waker()
    local thread = coroutine.running()
    return function(...)
        resume(thread, ...)
    end
end

function httpd.sleep(seconds)
    local timer = uv.new_timer()
    timer:start(math.ceil(seconds * 1000), 0, httpd.waker())
    coroutine.yield()
    timer:close()
end

--- Adds to the buffer. False once the client has gone.
function Connection:receive()
    self.socket:read_start(httpd.waker())
    local _, bytes = coroutine.yield()
    self.socket:read_stop()
    self.buffer = self.buffer .. (bytes or "")
    return bytes ~= nil
end

function Connection:take(size)
    local parts, missing = {}, size
    repeat
        parts[#parts + 1], self.buffer = self.buffer:sub(1, missing), self.buffer:sub(missing + 1)
        missing = missing - #parts[#parts]
    until missing == 0 or not self:receive()
    return missing == 0 and table.concat(parts) or nil
end

local function unescape(text)
    return (text:gsub("%%(%x%x)", function(hex)
        return string.char(tonumber(hex, 16))
    end))
end

function Connection:read_request()
    while not self.buffer:find("\r\n\r\n", 1, true) do
        if not self:receive() then
            return nil
        end
    end
    local head = assert(self:take(self.buffer:find("\r\n\r\n", 1, true) + 3))
    local method, target = head:match "^(%S+) (%S+)"
    local request =
        { method = method, target = target, path = target:match "^[^?]*", query = {}, headers = {} }
    for name, value in target:gmatch "[?&]([^=&]*)=([^&]*)" do
        request.query[unescape(name)] = unescape(value)
    end
    for name, value in head:gmatch "\n([^:\r]+): *([^\r]*)" do
        request.headers[name:lower()] = value
    end
    self.head_only = method == "HEAD"
    request.body = self:take(tonumber(request.headers["content-length"] or 0))
    return request.body and request
end

--- Writes the bytes as they are. False once the client has gone.
function Connection:send(bytes)
    return self.socket:write(bytes, httpd.waker()) ~= nil and coroutine.yield() == nil
end

function Connection:respond(status, body, headers)
    local head = ("HTTP/1.1 %d \r\nContent-Length: %d\r\n"):format(status, #body)
    for name, value in pairs(headers or {}) do
        head = head .. name .. ": " .. value .. "\r\n"
    end
    return self:send(head .. "\r\n" .. (self.head_only and "" or body))
end

local function converse(connection, handle)
    for request in connection.read_request, connection do
        if not handle(request, connection) then
            break
        end
    end
    if not connection.socket:is_closing() then
        connection.socket:close()
    end
end

--- Calls handle(request, connection) in a coroutine for each request; a true result keeps the
--- connection open. Returns the server's URL.
function httpd.listen(handle)
    local listener, accepted = uv.new_tcp(), 0
    assert(listener:bind("127.0.0.1", 0))
    assert(listener:listen(1024, function()
        local socket = uv.new_tcp()
        listener:accept(socket)
        accepted = accepted + 1
        local connection = setmetatable({ socket = socket, buffer = "", number = accepted }, Connection)
        resume(coroutine.create(converse), connection, handle)
    end))
    return "http://127.0.0.1:" .. listener:getsockname().port
end

--- Serves until the process is ended, or its parent is.
function httpd.run()
    local parent = uv.os_getppid()
    uv.new_timer():start(500, 500, function()
        if uv.os_getppid() ~= parent then
            os.exit(0)
        end
    end)
    uv.new_signal():start("sigpipe", function() end) -- a client may hang up at any time
    uv.run()
end

return httpd
