/* The hot loop: items of a range or a list that succeed without waiting, run under one protected call.
 *
 * To its worker, a sprint is the call of a single item. It ends with the first item that does anything
 * unusual, and returns that item's results or lets its error pass. */
#include "crew.h"

enum { CALL = 1, SOURCE, RESULTS, WORKER, VALUE };

static int ended(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    return lua_gettop(L) - WORKER;
}

/* The flags are constants, so that each of the four loops tests only what it must. */
static inline __attribute__((always_inline)) void run(lua_State *L, lp_crew *crew, lp_fiber *worker,
                                                      bool is_list, bool keeps) {
    lp_engine *engine = crew->engine;
    lua_Integer index = crew->pulled; /* no other worker runs until this one waits */
    for (;;) {
        worker->index = crew->pulled = ++index;
        lua_pushvalue(L, CALL);
        if (is_list)
            lua_rawgeti(L, SOURCE, index);
        else
            lua_pushinteger(L, lp_crew_range_item(crew, index));
        lua_callk(L, 1, LUA_MULTRET, 0, ended);

        if (LP_RARELY(index == crew->length || crew->stopped || !lp_worker_is_undisturbed(worker)))
            return;
        if (LP_RARELY(--engine->slice.countdown <= 0) && lp_slice_check(engine)) {
            engine->slice.countdown = 0; /* so that the worker loop finds the same */
            return;
        }
        if (!keeps && lua_gettop(L) == WORKER)
            continue;
        if (!lp_results_reduce(L, VALUE))
            return;
        if (keeps)
            lua_rawseti(L, RESULTS, index);
        else
            lua_settop(L, WORKER);
    }
}

int lp_sprint(lua_State *L) {
    lp_fiber *worker = lua_touserdata(L, WORKER);
    lp_crew *crew = LP_CONTAINER(worker->role, lp_crew, role);
    if (crew->source == LP_SOURCE_LIST)
        crew->keeps ? run(L, crew, worker, true, true) : run(L, crew, worker, true, false);
    else
        crew->keeps ? run(L, crew, worker, false, true) : run(L, crew, worker, false, false);
    return ended(L, LUA_OK, 0);
}
