/* Open files, pipes and sockets, as Lua objects that own their descriptor. */
#ifndef LP_DESCRIPTOR_H
#define LP_DESCRIPTOR_H

#include "core/engine.h"

typedef struct {
    int fd;        /* -1 when closed */
    bool blocking; /* a standard stream, whose mode other processes share */
} lp_descriptor;

/* Pushes one that is closed. May raise. */
lp_descriptor *lp_descriptor_push(lua_State *L);
/* poll(fd, "r" | "w", name): waits until it is ready, or has failed (poll.c). */
int lp_poll(lua_State *L);
/* Ends each such wait for `fd`, as if it were ready. */
void lp_poll_wake(lp_engine *engine, int fd);

#endif
