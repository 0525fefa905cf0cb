/* Successful outcomes, made without a call into Lua, and a stream's ring of those not yet read. */
#include "crew.h"

enum {
    OK = LP_UP_KEYS + 1,
    VALUE,
    KEY,
    ITEM,
    ATTEMPTS,
    WORKER,
    STARTED,
    ELAPSED,
    FIELDS = ELAPSED - LP_UP_KEYS
};

int lp_outcome_push_fields(lua_State *L) {
    static const char *const names[FIELDS] = {"ok",       "value",  "key",     "item",
                                              "attempts", "worker", "started", "elapsed"};
    luaL_checkstack(L, FIELDS + LUA_MINSTACK, NULL);
    for (int i = 0; i < FIELDS; i++)
        lua_pushstring(L, names[i]);
    return FIELDS;
}

static lua_Integer slot_of(const lp_crew *crew, lua_Integer position) {
    return crew->ring ? (position - 1) % crew->ring + 1 : position;
}

/* Pops an outcome into the table at `results`. */
static void put(lua_State *L, lp_crew *crew, int results, lua_Integer position) {
    if (!crew->streams) {
        lua_rawseti(L, results, position);
        return;
    }
    lua_rawseti(L, results, slot_of(crew, crew->ordered ? position : crew->stored + 1));
    crew->stored++;
    lp_wake_all(crew->engine, &crew->readers);
}

#define SET(field, push) (lua_pushvalue(L, lua_upvalueindex(field)), push, lua_rawset(L, LP_AT_SECOND))

void lp_outcome_store(lua_State *L, lp_crew *crew, const lp_fiber *worker) {
    lp_time started = worker->started;
    lua_createtable(L, 0, FIELDS);
    SET(OK, lua_pushboolean(L, true));
    SET(VALUE, lua_pushvalue(L, LP_AT_VALUE));
    SET(KEY, lua_pushinteger(L, worker->index));
    SET(ITEM, lua_pushvalue(L, LP_AT_ITEM));
    SET(ATTEMPTS, lua_pushinteger(L, worker->attempt));
    SET(WORKER, lua_pushinteger(L, worker->worker));
    SET(STARTED, lua_pushnumber(L, lp_clock_seconds(crew->engine, started)));
    SET(ELAPSED, lua_pushnumber(L, (double)(lp_clock_now(crew->engine) - started) / LP_SECOND));
    put(L, crew, lua_upvalueindex(LP_UP_RESULTS), worker->index);
}

int lp_outcome_put(lua_State *L) {
    lp_engine_of(L);
    lp_crew *crew = lp_instance_check(L, 1);
    luaL_argcheck(L, crew->keeps, 1, "not a stream");
    lua_settop(L, 3);
    lua_getiuservalue(L, 1, LP_CREW_RESULTS);
    lua_pushvalue(L, 2);
    put(L, crew, 4, lua_tointeger(L, 3));
    return 0;
}

int lp_outcome_take(lua_State *L) {
    lp_crew *crew = lp_instance_check(L, 1);
    if (crew->taken == crew->stored)
        return 0;
    lua_Integer slot = slot_of(crew, crew->taken + 1);
    lua_getiuservalue(L, 1, LP_CREW_RESULTS);
    if (lua_rawgeti(L, -1, slot) == LUA_TNIL)
        return 0;
    lua_pushnil(L);
    lua_rawseti(L, -3, slot);
    crew->taken++;
    if (crew->ring && !crew->summoned && lp_engine_of(L))
        lp_crew_staff(L, crew);
    return 1;
}

int lp_outcome_await(lua_State *L) {
    static const lp_wait wait = {0};
    lp_engine *engine = lp_engine_of(L);
    lp_crew *crew = lp_instance_check(L, 1);
    const char *name = luaL_checkstring(L, 2);
    lua_pushboolean(L, true);
    if (crew->ended)
        return 1;
    lp_list_append(&crew->readers, &lp_wait_begin(L, engine, name)->link);
    return lp_park(L, engine, &wait, (void *)name);
}
