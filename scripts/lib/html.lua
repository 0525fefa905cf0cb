-- Finds the links in HTML. It reads tags and attributes only, and builds no tree.
local html = {}

local ENTITIES = { amp = "&", lt = "<", gt = ">", quot = '"', apos = "'" }
local RAW_TEXT = { script = true, style = true, textarea = true }
-- A <link> of these kinds names a host to connect to, not a document.
local HINTS = { preconnect = true, ["dns-prefetch"] = true }

local function decode_entity(name)
    local code = tonumber(name:match "^#(%d+)$") or tonumber(name:match "^#[xX](%x+)$" or "", 16)
    return ENTITIES[name] or code and code > 0 and code <= 0x10FFFF and utf8.char(code) or nil
end

--- The attributes from `at` to the end of their tag, and the position after them.
local function read_attributes(text, at)
    local attributes = {}
    while true do
        local name, after = text:match("^[%s/]*([^%s/>=]+)%s*()", at)
        if not name then
            return attributes, at
        end
        local value, past = select(2, text:match("^=%s*([\"'])(.-)%1()", after))
        if not value then
            value, past = text:match("^=%s*([^%s>]*)()", after)
        end
        attributes[name:lower()], at = value and (value:gsub("&(#?%w+);", decode_entity)), past or after
    end
end

--- Every href and src as written, and the page's <base href> if it has one.
function html.links(text)
    local lower, links, base, at = text:lower(), {}, nil, 1
    while at do
        local tag, after = lower:match("<([%a!][%w-]*)()", at)
        if not tag then
            break
        elseif tag:find "^!%-%-" then
            at = lower:find("-->", after - 2, true)
        else
            local attributes
            attributes, at = read_attributes(text, after)
            if tag == "base" then
                base = base or attributes.href
            elseif not HINTS[attributes.rel] then
                links[#links + 1] = attributes.href or attributes.src
            end
            at = not RAW_TEXT[tag] and at or lower:find("</" .. tag, at, true)
        end
    end
    return links, base
end

return html
