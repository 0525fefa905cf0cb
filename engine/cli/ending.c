/* Tells those who wait for it how the script ended (lua/pool/endings.lua). */
#include "cli.h"

void lp_ending_install(lua_State *L) {
    lp_import(L, "pool.core");
    lua_newtable(L);
    lua_setfield(L, -2, "script_endings");
    lua_pop(L, 1);
}

static int tell_all(lua_State *L) {
    enum { SUCCEEDED = 1, ENDINGS };
    lp_import_field(L, "pool.core", "script_endings");
    lua_pushnil(L);
    if (!lua_next(L, ENDINGS))
        return 0;
    lp_import_field(L, "pool.endings", "finish");
    lua_pushvalue(L, ENDINGS);
    /* A script whose output was lost has not succeeded. */
    lua_pushboolean(L, lua_toboolean(L, SUCCEEDED) && fflush(stdout) == 0 && !ferror(stdout));
    lua_pushboolean(L, true);
    lua_call(L, 3, 0);
    return 0;
}

bool lp_ending_tell(lua_State *L, bool succeeded) {
    lua_pushcfunction(L, tell_all);
    lua_pushboolean(L, succeeded && !lp_signals_received());
    if (lua_pcall(L, 1, 0, 0) == LUA_OK)
        return true;
    (void)fprintf(stderr, "luapool: %s\n", luaL_tolstring(L, -1, NULL));
    lua_pop(L, 2);
    return false;
}
