/* How many processors this process may use. */
#include "loader.h"

#include <uv.h>

int lp_cpus(lua_State *L) {
    lua_pushinteger(L, uv_available_parallelism());
    return 1;
}
