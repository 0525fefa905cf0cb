/* Stands in for an extension that this build lacks, so that `require` can say how to get it. */
#include "luapool.h"

#ifndef LP_OPEN /* the build gives the real values */
#define LP_OPEN luaopen_pool_missing
#define LP_NAME ""
#define LP_PACKAGE ""
#define LP_SWITCH ""
#endif

LUAPOOL_EXPORT int LP_OPEN(lua_State *L) {
    luapool_api_get(L)->push_error(L, "usage",
                                   "this luapool was built without " LP_NAME "; install " LP_PACKAGE
                                   " (on Debian or Ubuntu) and build again with -D" LP_SWITCH "=ON");
    return lua_error(L);
}
