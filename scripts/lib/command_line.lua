-- Reads a script's arguments. Wrong ones print the usage and exit 2.
local command_line = {}

--- Kinds of value. `parse` returns nil for a wrong one.
command_line.text = { wanted = "a value", parse = tostring }
command_line.url = {
    wanted = "an http or https URL",
    parse = function(word)
        return pcall(require("pool.http").parse, word) and word or nil
    end,
}
command_line.count = {
    wanted = "an integer of 1 or more",
    parse = function(word)
        local count = math.tointeger(tonumber(word))
        return count and count >= 1 and count or nil
    end,
}

--- `operands` lists the kinds of the plain arguments, and `options` maps a name to the kind that follows
--- --name. Returns one table: the operands by position, and the options by name.
function command_line.parse(words, usage, operands, options)
    local function refuse(problem)
        io.stderr:write(problem, "\n", usage)
        os.exit(2)
    end
    local function value(kind, word, what)
        return word and kind.parse(word)
            or refuse(("%s must be %s, got %s"):format(what, kind.wanted, word or "nothing"))
    end

    local parsed, index = {}, 1
    while words[index] do
        local word = words[index]
        local name = word:match "^%-%-(.*)"
        if name == "help" then
            io.write(usage)
            os.exit(0)
        elseif name then
            index = index + 1
            parsed[name] = value(options[name] or refuse("unknown option " .. word), words[index], word)
        else
            local kind = operands[#parsed + 1] or refuse("too many arguments")
            parsed[#parsed + 1] = value(kind, word, "argument " .. #parsed + 1)
        end
        index = index + 1
    end
    return #parsed == #operands and parsed or refuse("too few arguments")
end

return command_line
