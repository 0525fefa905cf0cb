#include <luapool.h>
#include <unistd.h>

static void work(void *data) { usleep(1000); } /* on a thread */
static const luapool_function nap = {.size = sizeof nap, .name = "nap", .work = work};

int luaopen_nap(lua_State *L) {
    luapool_api_get(L)->push_function(L, &nap, NULL);
    return 1;
}
