/* Who waits where: for pool.dump, and for the victim of a deadlock. */
#include "engine.h"

/* The fiber that is parked with `scope` as its innermost, if any. */
static lp_fiber *parked_in(const lp_scope *scope) {
    lp_fiber *fiber = scope->fiber;
    return fiber && fiber->scope == scope && fiber->state == LP_PARKED ? fiber : NULL;
}

static void add_entry(lua_State *L, luaL_Buffer *text, lp_fiber *fiber) {
    if (luaL_bufflen(text) > 0)
        luaL_addchar(text, '\n');
    if (fiber->role)
        fiber->role->describe(L, fiber->role, fiber);
    else
        lua_pushliteral(L, "the main script");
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
        lp_fiber *fiber = parked_in(scope);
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

enum { BUSY, EVEN_IDLE, EVEN_JOINING };

static lp_fiber *find_victim(lp_scope *top, int reach) {
    for (lp_scope *scope = top; scope; scope = lp_scope_next(top, scope, true)) {
        lp_fiber *fiber = parked_in(scope);
        if (fiber && reach == EVEN_JOINING)
            lp_queue_weaken_join(fiber);
        if (fiber && !fiber->wait->join && (reach > BUSY || !fiber->wait->idle))
            return fiber;
    }
    return NULL;
}

/* Background tasks may wait for something that the script would do next. So the error goes to the
 * script, or else into the call that it is joining, which is the newest thing in its scope. */
void lp_deadlock_break(lp_engine *engine) {
    lp_fiber *outside = &engine->outside, *victim = NULL;
    lp_scope *oldest = outside->scope->first_child;
    if (outside->state == LP_PARKED && !outside->wait->join)
        victim = outside;
    else if (oldest)
        victim = find_victim(LP_CONTAINER(oldest->siblings.previous, lp_scope, siblings), BUSY);
    for (int reach = BUSY; !victim && reach <= EVEN_JOINING; reach++)
        victim = find_victim(&outside->base, reach);
    if (victim)
        lp_wait_interrupt(engine, victim, LP_RAISE_DEADLOCK);
}
