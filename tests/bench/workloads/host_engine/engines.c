/* engines COUNT WHAT: makes and frees an "engine", one that has "mapped" once, or a "bare" state and loop. */
#include <lauxlib.h>
#include <lualib.h>
#include <luapool.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

static bool bare(void) {
    uv_loop_t loop;
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    bool made = uv_loop_init(&loop) == 0 && uv_loop_close(&loop) == 0;
    lua_close(L);
    return made;
}

static bool engine(const char *script) {
    luapool_engine *made;
    if (luapool_new(NULL, &made, NULL) != 0)
        return false;
    bool ran = !script || luapool_run_string(made, script, NULL) == 0;
    return luapool_free(made) == 0 && ran;
}

int main(int count, char **words) {
    if (count != 3)
        return 1;
    const char *script =
        strcmp(words[2], "mapped") == 0 ? "require('pool').map({ 1, 2, 3 }, math.abs)" : NULL;
    long made = 0;
    for (long left = strtol(words[1], NULL, 10); left > 0; left--)
        made += strcmp(words[2], "bare") == 0 ? bare() : engine(script);
    printf("%ld\n", made);
    return 0;
}
