/* Memory for YAJL, which does not check its allocations: here one that fails raises instead. */
#ifndef LP_JSON_ARENA_H
#define LP_JSON_ARENA_H

#include "json.h"

#include <stdalign.h>
#include <yajl/yajl_common.h>

typedef struct {
    lua_State *L;
    int anchor; /* the stack slot that keeps the chain of blocks that did not fit in `space` */
    size_t used;
    alignas(size_t) char space[4096];
} lp_json_arena;

/* Pushes the anchor. Everything is freed by dropping it. */
yajl_alloc_funcs lp_json_arena_open(lp_json_arena *arena, lua_State *L);

#endif
