local DECODES = 10

local function record(id)
    local template = [[{"id":%d,"title":"Topic number %d, \"quoted\"","slug":"topic-number-%d",]]
        .. [["score":%.3f,"pinned":%s,"closed_at":null,"created_at":"2024-03-%02dT10:%02d:00Z",]]
        .. [["tags":["lua","c","tag%d"],"author":{"id":%d,"name":"Zoë %d",]]
        .. [["avatar":"https://example.com/avatars/%d.png"},"excerpt":"%s"}]]
    local author, excerpt = id % 997, ("Some words of post %d. "):format(id):rep(id % 16) .. "\\n"
    return template:format(
        id,
        id,
        id,
        id / 7,
        id % 5 == 0,
        id % 28 + 1,
        id % 60,
        id % 50,
        author,
        author,
        author,
        excerpt
    )
end

return {
    title = "records in an API-like JSON document (5 MB at full size), decoded ten times",
    size = 11000,
    setup = function(context)
        local records = {}
        for id = 1, context.size do
            records[id] = record(id)
        end
        context.write("document.json", '{"topics":[' .. table.concat(records, ",") .. "]}")
    end,
    expect = function(size)
        return DECODES * size * (size + 1) // 2
    end,
    programs = {
        { name = "luapool", lua = "decode.lua", args = { "pool.json", DECODES }, ours = true },
        { name = "lua-cjson", lua = "decode.lua", args = { "cjson", DECODES } },
    },
    targets = {
        { "luapool", "lua-cjson", on = "decoding", at_most = 1.1 },
    },
}
