/* luapool: a bounded concurrency engine for Lua 5.4. */
#ifndef LUAPOOL_H
#define LUAPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <lua.h>

#define LUAPOOL_VERSION "1.0.0"
#define LUAPOOL_EXPORT __attribute__((visibility("default")))

struct uv_loop_s;
typedef struct luapool_engine luapool_engine;

/* What scripts may do. */
enum { LUAPOOL_CAN_EXEC = 1, LUAPOOL_CAN_FILES = 2, LUAPOOL_CAN_NETWORK = 4 };

/* Opens the module `pool`, giving the state an engine if it has none. */
LUAPOOL_EXPORT int luaopen_pool(lua_State *L);
LUAPOOL_EXPORT int luaopen_pool_fs(lua_State *L);
LUAPOOL_EXPORT int luaopen_pool_net(lua_State *L);

/* --- Host functions --- */

/* One call of a host function. */
typedef struct luapool_token luapool_token;

/* A C function that scripts call like any wait. With `work` it is blocking, and runs on one of the
 * engine's threads. Without, it is asynchronous: `start` hands the token on, for luapool_complete.
 * Every callback but `work` runs on the loop's thread, and any may be NULL. */
typedef struct luapool_function {
    size_t size; /* sizeof(luapool_function) */
    const char *name;
    /* Each call gets this many zeroed bytes as `data`, which last until `release`. */
    size_t data_size;
    /* Reads the arguments. It may raise, but not after it has handed the token on. Strings among the
     * arguments stay valid for as long as the task waits. */
    void (*start)(lua_State *L, void *data, luapool_token *token, void *context);
    /* Must not touch Lua. */
    void (*work)(void *data);
    /* The task was cancelled, or the engine is closing. Must not touch Lua, and may be called again.
     * True lets the task raise at once; false has it wait for completion first. NULL is the same as
     * true for an asynchronous function, and false for a blocking one. */
    bool (*cancel)(void *data);
    /* Pushes the results and returns their number, or raises. Skipped for a cancelled call. */
    int (*finish)(lua_State *L, void *data);
    /* Called exactly once for each call, however it went. If the engine has closed by the time of
     * completion, it runs inside luapool_complete. */
    void (*release)(void *data);
} luapool_function;

/* Completes an asynchronous call. Call it exactly once for each token, from any thread. The token is
 * valid until then, even if the task was cancelled or the engine has closed. */
LUAPOOL_EXPORT void luapool_complete(luapool_token *token);

/* --- The function table ---
 *
 * With it, a C module adds functions that wait, without linking to libluapool. Everything in it is
 * for the loop's thread. A function that takes a lua_State may raise; the others never do, and run
 * no Lua, so they are safe in any callback. Times are nanoseconds on the engine's clock. */

typedef struct luapool_task luapool_task;
typedef struct luapool_timer luapool_timer;
typedef struct luapool_resource luapool_resource;

/* One kind of wait. It must outlive the waits that use it. */
typedef struct luapool_wait {
    /* Shown by pool.dump. When NULL, the wait's data is that text. */
    const char *name;
    /* Runs in the task after `wake`, with the stack as it was parked. Returns Lua results, raises or
     * waits again. NULL returns nothing. */
    int (*resumed)(lua_State *L, void *data);
    /* Runs on cancellation and must not run Lua. True abandons the wait, which then raises, and must
     * not be woken; false leaves it parked until `wake`. NULL is the same as true. */
    bool (*undo)(luapool_engine *engine, void *data);
    /* Cancellation does not reach this wait. It is for work that has been told to stop. */
    bool join;
    /* A worker with nothing to do: not listed by pool.dump, and not blamed for a deadlock. */
    bool idle;
} luapool_wait;

/* Later versions only add members at the end. */
#define LUAPOOL_API_VERSION 1
#define LUAPOOL_API_KEY "luapool.api"

typedef struct luapool_api {
    int version;

    /* The state's engine. Raises `closed` once it has closed. */
    luapool_engine *(*engine)(lua_State *L);
    struct uv_loop_s *(*loop)(luapool_engine *engine);
    /* Raises unless scripts have the LUAPOOL_CAN_* capability. `name` is the caller's, for the message. */
    void (*check_capability)(lua_State *L, const luapool_engine *engine, unsigned capability,
                             const char *name);

    /* A wait has three steps: wait_begin, which raises if the caller cannot wait or is cancelled; then
     * start the work; then `return park(...)`. join_begin goes ahead in a cancelled task too. */
    luapool_task *(*wait_begin)(lua_State *L, luapool_engine *engine, const char *name);
    luapool_task *(*join_begin)(lua_State *L, luapool_engine *engine, const char *name);
    int (*park)(lua_State *L, luapool_engine *engine, const luapool_wait *wait, void *data);
    void (*wake)(luapool_engine *engine, luapool_task *task);

    /* Bracket work that will wake someone. Without that, waiting for it counts as a deadlock. */
    void (*work_begin)(luapool_engine *engine);
    void (*work_end)(luapool_engine *engine);
    /* Keep the engine's memory valid for a libuv callback that may come after it has closed. */
    void (*retain)(luapool_engine *engine);
    void (*release)(luapool_engine *engine);

    /* `abandon` is called if the engine closes first. It must end the work, and close its handles,
     * without touching tasks or Lua; it may free the resource. NULL if out of memory. */
    luapool_resource *(*resource_new)(luapool_engine *engine, void (*abandon)(void *data), void *data);
    void (*resource_free)(luapool_resource *resource);

    int64_t (*now)(const luapool_engine *engine);
    /* `fire` must not run Lua. NULL if out of memory. Starting a started timer moves it. */
    luapool_timer *(*timer_new)(luapool_engine *engine, void (*fire)(void *data), void *data);
    void (*timer_start)(luapool_timer *timer, int64_t when);
    void (*timer_stop)(luapool_timer *timer);
    void (*timer_free)(luapool_timer *timer);

    /* Push an error object, for lua_error. Formats are those of lua_pushfstring. The second makes an
     * `io` error from a negative errno or libuv code. */
    void (*push_error)(lua_State *L, const char *kind, const char *format, ...);
    void (*push_io_error)(lua_State *L, int code, const char *format, ...);

    /* Pushes a Lua function for a host function, which must outlive the state. */
    void (*push_function)(lua_State *L, const luapool_function *function, void *context);
    /* luapool_complete, so it is safe on any thread. */
    void (*complete)(luapool_token *token);

    /* Reserved for the extensions that ship with luapool, whose Lua halves are built in. Pops their C
     * half, which the Lua half requires as `native`, and pushes the Lua half. */
    void (*open_builtin)(lua_State *L, const char *module, const char *native);
} luapool_api;

/* The table for this state, after `require "pool"` if need be. Raises if the engine is too old. */
static inline const luapool_api *luapool_api_get(lua_State *L) {
    const luapool_api *api;
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUAPOOL_API_KEY) == LUA_TNIL) {
        lua_getglobal(L, "require");
        lua_pushliteral(L, "pool");
        lua_call(L, 1, 0);
        lua_pop(L, 1);
        lua_getfield(L, LUA_REGISTRYINDEX, LUAPOOL_API_KEY);
    }
    api = (const luapool_api *)lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (!api || api->version < LUAPOOL_API_VERSION) {
        lua_pushliteral(L, "this module needs luapool " LUAPOOL_VERSION " or later");
        lua_error(L);
    }
    return api;
}

#ifdef __cplusplus
}
#endif

#endif
