/* A host that has a Lua state already, and calls one of its functions as a job. */
#include <lauxlib.h>
#include <lualib.h>
#include <luapool.h>

static const char library[] = "function shout(words)\n"
                              "    return table.concat(require('pool').map(words, string.upper, 3), ' ')\n"
                              "end\n"
                              "words = { 'three', 'at', 'a', 'time' }";

int main(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luapool_config config = {.size = sizeof config, .state = L};
    luapool_engine *engine;
    if (luaL_dostring(L, library) || luapool_new(&config, &engine, NULL) != 0) return 1;

    lua_getglobal(L, "shout");
    lua_getglobal(L, "words");
    luapool_job_options options = {.size = sizeof options, .arguments = 1, .results = 1, .deadline = 10};
    int status = luapool_call(engine, &options);
    puts(status == 0 ? lua_tostring(L, -1) : luapool_message(engine));

    luapool_free(engine);
    lua_close(L);
    return status != 0;
}
