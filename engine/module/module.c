#include "module.h"

#include "core/loader.h"
#include "io/io.h"

#include "chunks.h" /* generated from lua/pool */

static const lp_builtin builtins[] = {
    {.name = "pool.core", .open = lp_open_core},
    {.name = "pool.native.process", .open = lp_open_process},
    LP_CHUNKS,
    {.name = NULL},
};

/* Stock Lua also finds `pool.NAME` in pool.so, by the name of its opening function. */
static const luaL_Reg public_modules[] = {
    {"pool", luaopen_pool},
    {NULL, NULL},
};

lp_engine *lp_module_install(lua_State *L, uv_loop_t *host_loop) {
    lp_loader_install(L, builtins);
    lp_engine *engine = lp_engine_new(L, host_loop);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    luaL_setfuncs(L, public_modules, 0);
    lua_pop(L, 1);
    lp_api_install(L);
    return engine;
}

static int open_public(lua_State *L, const char *module) {
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUAPOOL_API_KEY) == LUA_TNIL)
        lp_module_install(L, NULL)->guest = true;
    lp_import(L, module);
    return 1;
}

int luaopen_pool(lua_State *L) {
    return open_public(L, "pool.init");
}
