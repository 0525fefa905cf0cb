/* Each block starts with its size. YAJL grows its buffers by doubling, so little goes to waste. */
#include "arena.h"

#include <string.h>

static void *allocate(void *context, size_t size) {
    lp_json_arena *arena = context;
    size_t needed = (size / sizeof(size_t) + 2) * sizeof(size_t);
    size_t *block;
    if (needed <= sizeof arena->space - arena->used) {
        block = (size_t *)(arena->space + arena->used);
        arena->used += needed;
    } else {
        block = lua_newuserdatauv(arena->L, needed, 1);
        lua_pushvalue(arena->L, arena->anchor);
        lua_setiuservalue(arena->L, -2, 1);
        lua_replace(arena->L, arena->anchor);
    }
    *block = size;
    return block + 1;
}

static void *reallocate(void *context, void *old, size_t size) {
    void *block = allocate(context, size);
    if (old) {
        size_t old_size = ((size_t *)old)[-1];
        memcpy(block, old, old_size < size ? old_size : size);
    }
    return block;
}

static void release(void *context, void *block) {
    (void)context, (void)block;
}

yajl_alloc_funcs lp_json_arena_open(lp_json_arena *arena, lua_State *L) {
    lua_pushnil(L);
    arena->L = L;
    arena->anchor = lua_gettop(L);
    arena->used = 0;
    return (yajl_alloc_funcs){.malloc = allocate, .realloc = reallocate, .free = release, .ctx = arena};
}
