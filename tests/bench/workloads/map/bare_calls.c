/* The least that any C loop must do for an item through Lua's API: call, look for `nil, err`, store. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>

static const char script[] = "local map, size = ...\n"
                             "local results, total = map(size, function(item) return item * 2 end), 0\n"
                             "for index = 1, size do total = total + results[index] end\n"
                             "print(total)";

static int map(lua_State *L) {
    enum { SIZE = 1, CALL, RESULTS, VALUE };
    lua_Integer size = lua_tointeger(L, SIZE);
    lua_createtable(L, (int)size, 0);
    for (lua_Integer index = 1; index <= size; index++) {
        lua_pushvalue(L, CALL);
        lua_pushinteger(L, index);
        lua_call(L, 1, LUA_MULTRET);
        if (lua_gettop(L) != VALUE || lua_isnil(L, VALUE))
            return luaL_error(L, "item %I failed", index);
        lua_rawseti(L, RESULTS, index);
    }
    return 1;
}

int main(int argc, char **argv) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_loadstring(L, script);
    lua_pushcfunction(L, map);
    lua_pushinteger(L, argc > 1 ? strtoll(argv[1], NULL, 10) : 0);
    return lua_pcall(L, 2, 0, 0);
}
