---@meta pool.native.http
-- The C half of pool.http (engine/ext/http/module.c). Private.

local native = {}

---Makes one request, and follows no redirect. A failure returns nil, its kind, its text and its code.
---@param url string
---@param method string
---@param headers string[]? lines as libcurl takes them
---@param body string?
---@param max_body integer
---@param stall_timeout integer nanoseconds; 0 for none
---@param output string?
---@param ca_file string?
---@param proxy string? "" for none
---@return integer? status
---@return any headers
---@return string body
---@return string? code
function native.perform(url, method, headers, body, max_body, stall_timeout, output, ca_file, proxy) end

---A malformed URL returns nil and the reason.
---@param url string
---@return string? scheme
---@return string? user
---@return string? password
---@return string host
---@return string port
---@return string path
---@return string? query
---@return string? fragment
function native.split(url) end

---@param date string
---@param today string? default: our own clock
---@return integer? seconds nil unless `date` is a date
function native.seconds_until(date, today) end

return native
