/* The C halves of the built-in modules that reach outside the process. */
#ifndef LP_IO_H
#define LP_IO_H

#include <lua.h>

int lp_open_process(lua_State *L);

#endif
