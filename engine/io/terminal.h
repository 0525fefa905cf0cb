/* Stderr as a screen. */
#ifndef LP_TERMINAL_H
#define LP_TERMINAL_H

#include "core/engine.h"

int lp_open_terminal(lua_State *L);
/* Gives back the rows that progress bars hold, if any. Safe in a signal handler. */
void lp_terminal_restore(void);

#endif
