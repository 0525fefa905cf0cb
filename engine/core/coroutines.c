/* coroutine.resume, wrap and close, for states whose tasks can be interrupted.
 *
 * A hook reaches only the coroutine that it is set on, so the watchdog must know which one runs.
 * Upvalue 1 is the engine's box, 2 the function that was replaced. */
#include "engine.h"

static void refuse_task(lua_State *L, const lp_engine *engine) {
    lp_fibers_push_anchors(L, engine);
    lua_pushvalue(L, 1);
    if (lua_rawget(L, -2) != LUA_TNIL)
        lp_raise(L, "usage",
                 "a task's coroutine is the engine's to resume and close; use a channel or cancel");
    lua_pop(L, 2);
}

/* Calls the original with all the arguments, while `coroutine` is the one that runs. */
static int call_original(lua_State *L, lp_engine *engine, lua_State *coroutine) {
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    if (!engine) {
        lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
        return lua_gettop(L);
    }
    lp_watchdog_follow(engine, coroutine);
    int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
    lp_watchdog_follow(engine, L);
    if (engine->current->aborting)
        lp_hook_reset(L, engine->current);
    return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

/* resume(coroutine, ...) and close(coroutine) */
static int tracked_call(lua_State *L) {
    lp_engine *engine = lp_engine_if_open(L);
    luaL_checktype(L, 1, LUA_TTHREAD);
    if (engine)
        refuse_task(L, engine);
    return call_original(L, engine, lua_tothread(L, 1));
}

/* Upvalue 3 is the coroutine. */
static int tracked_wrapper(lua_State *L) {
    return call_original(L, lp_engine_if_open(L), lua_tothread(L, lua_upvalueindex(3)));
}

static int tracked_wrap(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    if (!lua_getupvalue(L, -1, 1) || !lua_isthread(L, -1))
        return luaL_error(L, "coroutine.wrap was replaced before interruption was enabled");
    lua_pushcclosure(L, tracked_wrapper, 3);
    return 1;
}

void lp_coroutines_track(lua_State *L) {
    static const luaL_Reg replacements[] = {
        {"resume", tracked_call},
        {"close", tracked_call},
        {"wrap", tracked_wrap},
    };
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, "coroutine") == LUA_TTABLE) {
        for (size_t i = 0; i < sizeof replacements / sizeof *replacements; i++) {
            lp_engine_push_box(L);
            lua_getfield(L, -2, replacements[i].name);
            if (lua_tocfunction(L, -1) == replacements[i].func) { /* by an earlier engine of this state */
                lua_getupvalue(L, -1, 2);
                lua_remove(L, -2);
            }
            lua_pushcclosure(L, replacements[i].func, 2);
            lua_setfield(L, -2, replacements[i].name);
        }
    }
    lua_pop(L, 2);
}
