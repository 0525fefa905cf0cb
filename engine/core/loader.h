/* The private module system of the built-in code. Scripts cannot `require` what is in it. */
#ifndef LP_LOADER_H
#define LP_LOADER_H

#include <lua.h>
#include <stddef.h>

/* A C function that returns the module, or else a compiled chunk. */
typedef struct {
    const char *name;
    lua_CFunction open;
    const unsigned char *chunk;
    size_t size;
} lp_builtin;

/* `builtins` ends with a NULL name, and must outlive the state. */
void lp_loader_install(lua_State *L, const lp_builtin *builtins);
/* Pops a value, and makes it the module `name`. */
void lp_loader_provide(lua_State *L, const char *name);
/* A Lua function: `require` as scripts have it, which finds the optional extensions. */
int lp_loader_require_public(lua_State *L);
/* Puts the function table in the registry (api.c). */
void lp_api_install(lua_State *L);

/* The core's own modules. */
int lp_open_core(lua_State *L);
int lp_cpus(lua_State *L);
/* `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup. */
int lp_cpus_within_quota(int cpus, const char *membership, const char *mount);
void lp_add_clock_functions(lua_State *L);
void lp_add_crew_functions(lua_State *L);
void lp_add_doze_functions(lua_State *L);
void lp_add_frame_functions(lua_State *L);
void lp_add_generator_functions(lua_State *L);
void lp_add_inbox_functions(lua_State *L);
void lp_add_queue_functions(lua_State *L);

#endif
