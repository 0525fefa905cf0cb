/* What the files of pool.json share.
 *
 * All working memory is on the C stack or in Lua userdata. So an error may leave from anywhere, also
 * through YAJL, without a leak, and a host's memory cap covers it. */
#ifndef LP_JSON_H
#define LP_JSON_H

#include "luapool.h"

#include <lauxlib.h>

/* The upvalue of every function of the module. */
#define LP_JSON_ARRAY_METATABLE lua_upvalueindex(1)

enum { LP_JSON_MAX_DEPTH = 200, LP_JSON_NUMBER_SIZE = 32 };

/* Raises an error object of this kind, whose message is on top of the stack. */
_Noreturn void lp_json_raise(lua_State *L, const char *kind);

/* Each pushes one value. `length` bytes and then a NUL must be readable at `text`. */
void lp_json_decode(lua_State *L, const char *text, size_t length, bool drop_null);
void lp_json_encode(lua_State *L, int index);

/* `text` is a valid JSON number. False, with nothing pushed, if a double cannot hold it. */
bool lp_json_number_push(lua_State *L, const char *text, size_t length);
/* Both write at most LP_JSON_NUMBER_SIZE bytes, and return how many. `value` is finite. */
size_t lp_json_integer_format(char *out, lua_Integer value);
size_t lp_json_float_format(char *out, double value);

/* The length of the valid UTF-8 at the start of `text`. */
size_t lp_json_utf8_span(const char *text, size_t length);
/* Finds what YAJL would let through or corrupt. Returns the complaint and sets `offset`, or NULL. */
const char *lp_json_text_check(const char *text, size_t length, size_t *offset);

#endif
