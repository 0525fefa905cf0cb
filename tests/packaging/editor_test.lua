-- What lua-language-server says about users' code, given the definitions that are installed.
local fs = require "pool.fs"
local json = require "pool.json"
local outside = require "outside"
local pool = require "pool"
local test = require "support.test"

local workspace = outside.sample "editor"
outside.run { "cp", "-R", outside.checkout .. "/scripts", workspace }

local function write_examples(page)
    local text = fs.read(page)
    for position, code in text:gmatch "()```lua\n(.-)```" do
        if not text:sub(1, position - 1):find "<!%-%- fragment %-%->%s*$" then
            local line = select(2, text:sub(1, position):gsub("\n", "")) + 1
            fs.write(("%s/docs/%s-%d.lua"):format(workspace, page:match "([^/]*)%.md$", line), code)
        end
    end
end

fs.mkdir(workspace .. "/docs")
for page in
    outside.run({ "find", "docs", ".", "-maxdepth", "1", "-name", "*.md" }, { cwd = "." }):gmatch "[^\n]+"
do
    write_examples(page)
end

--- Every warning, as {file, line, code, message}.
local function check()
    local settings =
        { ["runtime.version"] = "Lua 5.4", ["workspace.library"] = { test.build .. "/share/luapool/luals" } }
    fs.write(workspace .. "/.luarc.json", json.encode(settings))
    local logs = test.folder()
    local server = os.getenv "LUAPOOL_LANGUAGE_SERVER"
    pool.exec(
        { server, "--check=" .. workspace, "--check_format=json", "--logpath=" .. logs },
        { ok = { 1 } }
    )

    local warnings = {}
    for uri, list in pairs(json.decode(fs.read(logs .. "/check.json"))) do
        for _, warning in ipairs(list) do
            warning.file, warning.line = uri:match "/editor/(.*)" or uri, warning.range.start.line + 1
            warnings[#warnings + 1] = warning
        end
    end
    return warnings
end

local warnings = check()

local function assert_clean(pattern)
    local lines = {}
    for _, warning in ipairs(warnings) do
        if warning.file:find(pattern) then
            lines[#lines + 1] = ("%s:%d: %s"):format(warning.file, warning.line, warning.message)
        end
    end
    assert(#lines == 0, table.concat(lines, "\n"))
end

test.real("a script that uses every module checks clean", function()
    assert_clean "^right%.lua"
end)

test.real("the manual's examples check clean", function()
    assert(#fs.list(workspace .. "/docs") > 20)
    assert_clean "^docs/"
end)

test.real("the scripts check clean", function()
    assert_clean "^scripts/"
end)

test.real("misspelt names and wrong types are flagged", function()
    local expected, found, number = {}, {}, 0
    for line in io.lines(workspace .. "/wrong.lua") do
        number = number + 1
        expected[number] = line:match " %-%- ([%l-]+)$"
    end
    for _, warning in ipairs(warnings) do
        if warning.file == "wrong.lua" then
            found[warning.line] = warning.code
        end
    end
    assert(next(expected))
    test.equal(found, expected)
end)

test.run()
