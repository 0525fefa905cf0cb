/* A growing run of bytes. Unlike luaL_Buffer it keeps to one stack slot, so the stack above is free. */
#ifndef LP_JSON_BUFFER_H
#define LP_JSON_BUFFER_H

#include "json.h"

#include <stdalign.h>
#include <string.h>

typedef struct {
    lua_State *L;
    int slot;
    char *bytes;
    size_t length, capacity;
    alignas(size_t) char first[1024];
} lp_json_buffer;

/* Pushes the slot. */
static inline void lp_json_buffer_open(lp_json_buffer *buffer, lua_State *L) {
    lua_pushnil(L);
    buffer->L = L;
    buffer->slot = lua_gettop(L);
    buffer->bytes = buffer->first;
    buffer->length = 0;
    buffer->capacity = sizeof buffer->first;
}

/* Returns room for `size` bytes at the end. It may move the bytes. */
static inline char *lp_json_buffer_reserve(lp_json_buffer *buffer, size_t size) {
    if (size > buffer->capacity - buffer->length) {
        buffer->capacity = 2 * buffer->capacity + size;
        char *larger = lua_newuserdatauv(buffer->L, buffer->capacity, 0);
        buffer->bytes = memcpy(larger, buffer->bytes, buffer->length);
        lua_replace(buffer->L, buffer->slot);
    }
    return buffer->bytes + buffer->length;
}

static inline void lp_json_buffer_add(lp_json_buffer *buffer, const void *bytes, size_t size) {
    memcpy(lp_json_buffer_reserve(buffer, size), bytes, size);
    buffer->length += size;
}

#endif
