/* Turns a result into the bytes that a journal stores. */
#include "stored.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The stack. The last four are nil until they are needed. */
enum { VALUE = 1, NAME_OF, STORAGE, NUMBERS, REFUSAL, PLACE };
/* From this size on, a string that occurs twice is stored once. */
enum { LONG_STRING = 64 };

typedef struct {
    lua_State *L;
    char *bytes; /* on the C stack at first, then the userdata at STORAGE */
    size_t size, capacity;
    lua_Integer numbered;
    int depth;
} encoder;

static char *extend(encoder *self, size_t size) {
    if (size > self->capacity - self->size) {
        self->capacity = self->capacity * 2 + size;
        self->bytes = memcpy(lua_newuserdatauv(self->L, self->capacity, 0), self->bytes, self->size);
        lua_replace(self->L, STORAGE);
    }
    self->size += size;
    return self->bytes + self->size - size;
}

static void put_wide(encoder *self, int first, uint64_t number, int width) {
    char *at = extend(self, 1 + (size_t)width);
    *at++ = (char)first;
    while (width-- > 0)
        *at++ = (char)(number >> 8 * width);
}

static void put_head(encoder *self, int major, uint64_t number) {
    int step = (number > UINT8_MAX) + (number > UINT16_MAX) + (number > UINT32_MAX);
    if (number < LP_CBOR_WIDE)
        put_wide(self, major << 5 | (int)number, 0, 0);
    else
        put_wide(self, major << 5 | (LP_CBOR_WIDE + step), number, 1 << step);
}

static void put_string(encoder *self, int major, int index) {
    size_t size;
    const char *text = lua_tolstring(self->L, index, &size);
    put_head(self, major, size);
    memcpy(extend(self, size), text, size);
}

static void put_number(encoder *self, int index) {
    if (lua_isinteger(self->L, index)) {
        lua_Integer number = lua_tointeger(self->L, index);
        put_head(self, number < 0 ? LP_CBOR_NEGATIVE : LP_CBOR_UNSIGNED, number < 0 ? ~number : number);
    } else {
        uint64_t bits;
        memcpy(&bits, &(double){lua_tonumber(self->L, index)}, sizeof bits);
        put_wide(self, LP_CBOR_DOUBLE, bits, sizeof bits);
    }
}

/* Writes a reference, if the value has been written before. */
static bool put_shared(encoder *self, int index) {
    lua_State *L = self->L;
    if (self->numbered == 0)
        return false;
    bool known = lua_rawgetp(L, NUMBERS, lua_topointer(L, index)) != LUA_TNIL;
    if (known) {
        put_head(self, LP_CBOR_TAG, LP_CBOR_SHARED);
        put_head(self, LP_CBOR_UNSIGNED, (uint64_t)lua_tointeger(L, -1));
    }
    lua_pop(L, 1);
    return known;
}

static void put_shareable(encoder *self, int index) {
    lua_State *L = self->L;
    if (self->numbered == 0) {
        lua_newtable(L);
        lua_replace(L, NUMBERS);
    }
    lua_pushinteger(L, self->numbered++);
    lua_rawsetp(L, NUMBERS, lua_topointer(L, index));
    put_head(self, LP_CBOR_TAG, LP_CBOR_SHAREABLE);
}

static bool refuse(const encoder *self, const char *what) {
    lua_pushstring(self->L, what);
    lua_replace(self->L, REFUSAL);
    lua_pushliteral(self->L, "");
    lua_replace(self->L, PLACE);
    return false;
}

/* Adds a key to the front of the place of a refused value. Too deep a place would only be noise. */
static bool refuse_within(const encoder *self, int key) {
    lua_State *L = self->L;
    if (lua_isnil(L, PLACE))
        return false;
    if (lua_isinteger(L, key))
        lua_pushfstring(L, ", index %I", lua_tointeger(L, key));
    else if (lua_type(L, key) == LUA_TSTRING)
        lua_pushfstring(L, ", field '%s'", lua_tostring(L, key));
    else
        lua_pushfstring(L, ", a %s key", luaL_typename(L, key));
    lua_pushvalue(L, PLACE);
    lua_concat(L, 2);
    lua_replace(L, PLACE);
    return false;
}

static bool put_class(encoder *self, int table) {
    lua_State *L = self->L;
    if (!lua_getmetatable(L, table))
        return true;
    lua_pushvalue(L, NAME_OF);
    lua_insert(L, -2);
    lua_call(L, 1, 1);
    if (lua_type(L, -1) != LUA_TSTRING)
        return refuse(self, "table with a metatable");
    put_head(self, LP_CBOR_TAG, LP_CBOR_OBJECT);
    put_head(self, LP_CBOR_ARRAY, 2);
    put_string(self, LP_CBOR_TEXT, -1);
    lua_pop(L, 1);
    return true;
}

/* Says whether the keys are exactly 1 to the count. */
static bool count_keys(lua_State *L, int table, lua_Unsigned *count) {
    lua_Unsigned highest = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        lua_Unsigned offset = lua_isinteger(L, -2) ? (lua_Unsigned)lua_tointeger(L, -2) - 1 : UINT64_MAX;
        highest = offset > highest ? offset : highest;
        ++*count;
    }
    return *count == 0 || highest == *count - 1;
}

static bool put_value(encoder *self, int index);

static bool put_table(encoder *self, int table) {
    lua_State *L = self->L;
    int key = lua_gettop(L) + 1, value = key + 1;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (++self->depth > LP_STORED_MOST_DEPTH || !put_class(self, table))
        return false;
    put_shareable(self, table);
    lua_Unsigned count = 0;
    bool is_sequence = count_keys(L, table, &count);
    put_head(self, is_sequence ? LP_CBOR_ARRAY : LP_CBOR_MAP, count);
    if (is_sequence) {
        for (lua_Integer position = 1; position <= (lua_Integer)count; position++, lua_pop(L, 2)) {
            lua_pushinteger(L, position);
            lua_rawgeti(L, table, position);
            if (!put_value(self, value))
                return refuse_within(self, key);
        }
    } else {
        for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
            if (!put_value(self, key) || !put_value(self, value))
                return refuse_within(self, key);
        }
    }
    self->depth--;
    return true;
}

static bool put_value(encoder *self, int index) {
    lua_State *L = self->L;
    int type = lua_type(L, index);
    if (type == LUA_TTABLE)
        return put_shared(self, index) || put_table(self, index);
    if (type == LUA_TSTRING) {
        if (self->depth > 0 && lua_rawlen(L, index) >= LONG_STRING) {
            if (put_shared(self, index))
                return true;
            put_shareable(self, index);
        }
        put_string(self, LP_CBOR_BYTES, index);
    } else if (type == LUA_TNUMBER) {
        put_number(self, index);
    } else if (type == LUA_TBOOLEAN) {
        put_wide(self, LP_CBOR_FALSE + lua_toboolean(L, index), 0, 0);
    } else if (type == LUA_TLIGHTUSERDATA && !lua_touserdata(L, index)) {
        put_wide(self, LP_CBOR_NULL, 0, 0);
    } else {
        return refuse(self, type == LUA_TTHREAD ? "coroutine" : lua_typename(L, type));
    }
    return true;
}

int lp_stored_encode(lua_State *L) {
    char small[256];
    encoder self = {.L = L, .bytes = small, .capacity = sizeof small};
    lua_settop(L, PLACE);
    if (put_value(&self, VALUE)) {
        lua_pushlstring(L, self.bytes, self.size);
        return 1;
    }
    lua_settop(L, PLACE);
    lua_pushnil(L);
    lua_insert(L, REFUSAL);
    return 3;
}
