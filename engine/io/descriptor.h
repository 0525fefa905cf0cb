/* Open files, pipes and sockets, as Lua objects that own their descriptor. */
#ifndef LP_DESCRIPTOR_H
#define LP_DESCRIPTOR_H

#include "core/engine.h"

/* Pushes one that is closed, and returns where to put its descriptor. May raise. */
int *lp_descriptor_push(lua_State *L);
/* poll(fd, "r" | "w", name): waits until it is ready, or has failed (poll.c). */
int lp_poll(lua_State *L);

#endif
