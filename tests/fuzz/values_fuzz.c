/* Gives each input to the decoder of a journal's stored results. It must refuse the bytes without
 * raising, or give plain data that the encoder stores and the decoder gives back unchanged. */
/* NOLINTBEGIN(bugprone-suspicious-include): the extension is a module, which no program can link */
#include "ext/journal/decode.c"
#include "ext/journal/encode.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

static void abort_unless_ok(lua_State *L, int status) {
    if (status == LUA_OK)
        return;
    (void)fprintf(stderr, "%s\n", luaL_tolstring(L, -1, NULL));
    abort();
}

/* Its stack holds the function that checks an input. */
static lua_State *open_state(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    abort_unless_ok(L, luaL_loadfile(L, "tests/fuzz/values_fuzz.lua"));
    lua_pushcfunction(L, lp_stored_encode);
    lua_pushcfunction(L, lp_stored_decode);
    abort_unless_ok(L, lua_pcall(L, 2, 1, 0));
    return L;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static lua_State *L;
    L = L ? L : open_state();
    lua_pushvalue(L, 1);
    lua_pushlstring(L, (const char *)data, size);
    abort_unless_ok(L, lua_pcall(L, 1, 0, 0));
    return 0;
}
