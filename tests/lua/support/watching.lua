-- What the tests of progress, timeline and trace share.
local test = require "support.test"

local watching = {}

watching.PRELUDE = 'local pool = require "pool"; '

--- Markup, quotes, an escape sequence, a newline, a reordering mark and a byte that is no UTF-8.
watching.ODD_NAME = '<b a="\\">&名\27[2J\n\u{202E}\xFF'
watching.ODD_NAME_SHOWN = [[<b a="\">&名\x1B[2J\x0A\xE2\x80\xAE\xFF]]

--- Gives that name to a call, its item and its error.
watching.ODD_CALL = ([[local name = %q
    pool.settle({ name }, function() pool.sleep(1) error(name, 0) end, { name = name })]]):format(
    watching.ODD_NAME
)

--- Item 1 succeeds at its second attempt, after a second of back-off. Item 2 never does.
watching.RETRIES = [[
    pool.settle({ "a", "b" }, function(item)
        pool.sleep(1)
        if item == "b" or pool.current().attempt == 1 then error("refused", 0) end
    end, { name = "work", retry = { attempts = 2, delay = 1, jitter = false } })]]

--- Item 1 ends; item 2 runs `code` while item 3 sleeps.
function watching.ended_by(code)
    return ([[pool.each({ 1, 2, 3 }, function(item)
        if item > 1 then pool.sleep(item == 2 and 0.01 or 300) end
        if item == 2 then %s; pool.sleep(300) end
    end, { name = "work" })]]):format(code)
end

--- Runs `code` under the command, and checks its exit status.
function watching.run(options, code, status)
    local arguments = { "-e", watching.PRELUDE .. code, table.unpack(options) }
    local result = test.luapool(arguments, { timeout = 200 })
    assert(result.code == (status or 0), ("exit %d: %s"):format(result.code, result.stderr))
    return result
end

return watching
