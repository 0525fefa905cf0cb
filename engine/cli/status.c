/* The answer to SIGUSR1: who runs and who waits where, on stderr. */
#include "cli.h"

/* The answer may be due inside a hook or a callback of the loop, so it has a stack of its own. */
static lua_State *reporter;

void lp_status_install(lua_State *L) {
    reporter = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
}

/* pool.dump leaves out its caller, but a task that never waits is just what someone is looking for. */
static void push_running(lua_State *L, lp_engine *engine) {
    lp_fiber *fiber = engine->current;
    if (!engine->watchdog.running) {
        lua_pushliteral(L, "");
        return;
    }
    lp_fiber_push_name(L, fiber);
    lp_position_push(L, engine->watchdog.running);
    lua_pushfstring(L, "\n  %s is running at %s", lua_tostring(L, -2), lua_tostring(L, -1));
}

static int print_status(lua_State *L) {
    lp_engine *engine = lp_engine_find(L);
    push_running(L, engine);
    const char *running = lua_tostring(L, -1);
    lp_dump_push(L, engine, SIZE_MAX, NULL);
    const char *waiting = lua_tostring(L, -1);
    (void)fprintf(stderr, "luapool: status:%s%s%s\n", running, *waiting ? "\n" : "", waiting);
    return 0;
}

void lp_status_print(void) {
    /* No finalizer of the script's may run here. */
    bool collects = lua_gc(reporter, LUA_GCISRUNNING) > 0;
    if (collects)
        lua_gc(reporter, LUA_GCSTOP);
    lua_pushcfunction(reporter, print_status);
    if (lua_pcall(reporter, 0, 0, 0) != LUA_OK)
        (void)fputs("luapool: not enough memory to show the status\n", stderr);
    lua_settop(reporter, 0);
    if (collects)
        lua_gc(reporter, LUA_GCRESTART);
}
