#include <lauxlib.h>
#include <luapool.h>
#include <unistd.h>

static void start(lua_State *L, void *n, luapool_token *token, void *context) {
    *(lua_Integer *)n = luaL_checkinteger(L, 1);
}
static void work(void *n) { usleep(100000), *(lua_Integer *)n *= 2; } /* on a thread */
static int finish(lua_State *L, void *n) { return lua_pushinteger(L, *(lua_Integer *)n), 1; }
static const luapool_function twice = {sizeof twice, "twice", sizeof(lua_Integer), start, work, NULL, finish};

int main(void) {
    const char *script = "print(table.unpack(require('pool').map({ 1, 2, 3, 4, 5, 6 }, twice, 3)))";
    luapool_engine *engine;
    if (luapool_new(NULL, &engine, NULL) != 0) return 1;
    int failed = luapool_register(engine, &twice, NULL) || luapool_run_string(engine, script, NULL);
    if (failed) fprintf(stderr, "%s\n", luapool_message(engine));
    luapool_free(engine);
    return failed;
}
