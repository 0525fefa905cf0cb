/* Who waits where: for pool.dump, and for the victim of a deadlock. */
#include "engine.h"

static void add_entry(lua_State *L, luaL_Buffer *text, lp_fiber *fiber) {
    if (luaL_bufflen(text) > 0)
        luaL_addchar(text, '\n');
    lp_fiber_push_name(L, fiber);
    lp_position_push(L, fiber->thread);
    const char *name = fiber->wait->name ? fiber->wait->name : fiber->wait_data;
    const char *position = lua_tostring(L, -1);
    lua_pushfstring(L, "  %s waits in %s%s%s", lua_tostring(L, -2), name, *position ? " at " : "", position);
    lua_replace(L, -3);
    lua_pop(L, 1);
    luaL_addvalue(text);
}

void lp_dump_push(lua_State *L, lp_engine *engine, size_t most, lp_fiber *woken) {
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    if (woken)
        add_entry(L, &text, woken);
    lp_scope *root = &engine->outside.base;
    for (lp_scope *scope = root; scope; scope = lp_scope_next(root, scope, true)) {
        lp_fiber *fiber = lp_fiber_parked_in(scope);
        if (!fiber || fiber->wait->idle)
            continue;
        if (most-- == 0) {
            luaL_addstring(&text, "\n  and more");
            break;
        }
        add_entry(L, &text, fiber);
    }
    luaL_pushresult(&text);
}
