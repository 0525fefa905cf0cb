/* A crew: up to `limit` workers that pull one source, call a function and deliver what it gave.
 * Every mapping call, stream and pool is a crew with wrappers around those three steps.
 *
 * A worker is added only when another waits inside an item, so items that never wait are all run by
 * the first. One pull runs at a time; a worker that finds one under way rests until it is needed. */
#ifndef LP_CREW_H
#define LP_CREW_H

#include "engine.h"

enum { LP_SOURCE_RANGE, LP_SOURCE_LIST, LP_SOURCE_ITERATOR, LP_SOURCE_KEYED };

/* The crew's user values. */
enum { LP_CREW_WORKER = 1, LP_CREW_PLAN, LP_CREW_KEYS, LP_CREW_FAULT, LP_CREW_VALUES = LP_CREW_FAULT };
/* The upvalues of its worker function. */
enum { LP_UP_CREW = 1, LP_UP_SOURCE, LP_UP_CALL, LP_UP_RESULTS, LP_UP_DELIVER, LP_UP_FINISH, LP_UP_KEYS };

/* What a worker is doing. */
enum {
    LP_STAGE_NEW,
    LP_STAGE_PULL,
    LP_STAGE_CALL,
    LP_STAGE_SETTLE,
    LP_STAGE_SOURCE_FAILED,
    LP_STAGE_DELIVER,
    LP_STAGE_REST,
    LP_STAGE_FINISH
};

typedef struct {
    lp_role role;
    lp_engine *engine;
    lp_scope scope;
    int anchor; /* registry reference that holds the crew until it has ended */

    uint8_t source;
    bool direct;   /* a success goes straight into the results, not through `deliver` */
    bool timed;    /* `deliver` is told when each item started, and how long it took */
    bool keeps;    /* there is a results table */
    bool stopped;  /* nothing more is pulled */
    bool summoned; /* a worker is on its way to pull */
    bool ended;
    lua_Integer first, step; /* of a range */
    lua_Integer length;      /* of a range or list */
    lua_Integer pulled;

    lua_Integer limit, workers, resting_count;
    uint32_t numbered; /* worker numbers given out */
    lp_fiber *puller;
    lp_link resting, joiners;
} lp_crew;

/* The function that each worker runs (worker.c). */
int lp_worker_main(lua_State *L);
/* Starts another worker, or wakes a resting one. May raise. */
lp_fiber *lp_crew_summon(lua_State *L, lp_crew *crew);
/* Ends admission: cancels the pull under way, and sends resting workers home. */
void lp_crew_stop(lp_crew *crew);
/* The crew of a worker; NULL for any other fiber. */
lp_crew *lp_crew_of(const lp_fiber *fiber);
/* Pushes the key of the item that `worker` runs. */
void lp_crew_push_key(lua_State *L, const lp_crew *crew, const lp_fiber *worker);
/* The scope that owns what the running code makes now. */
lp_scope *lp_scope_for_children(const lp_engine *engine);

#endif
