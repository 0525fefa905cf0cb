/* Puts the parts together: the core, the C modules built on it, and the built-in Lua code. */
#ifndef LP_MODULE_H
#define LP_MODULE_H

#include "core/engine.h"

/* Gives a state an engine, on `host_loop` or its own, and makes the public modules requirable.
 * The state's libraries must be open. May raise. */
lp_engine *lp_module_install(lua_State *L, const lp_profile *profile, uv_loop_t *host_loop);
/* Closes the engine of a state that lives on, so that it can be given another. */
void lp_module_remove(lua_State *L);
/* Replaces print and write as the profile asks (output.c). */
void lp_output_install(lua_State *L, const lp_profile *profile);

#endif
