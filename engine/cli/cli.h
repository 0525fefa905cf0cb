/* The luapool command. Unlike the library, it owns its process. */
#ifndef LP_CLI_H
#define LP_CLI_H

#include "module/module.h"

enum { LP_EXIT_FAILED = 1, LP_EXIT_USAGE = 2 };

typedef struct {
    int argc;
    char **argv;
    int script;      /* index of the script's name; argc if there is none */
    int options_end; /* index after the last option */
    bool simulate, progress;
} lp_arguments;

/* Returns -1 to go on, or else the exit status, having printed what there is to say. */
int lp_arguments_parse(lp_arguments *arguments, int argc, char **argv);

/* Makes SIGINT, SIGTERM, SIGHUP and a closed stdout cancel the script, and os.exit end its children. */
void lp_signals_install(lua_State *L, lp_engine *engine);
void lp_signals_note_child(int pid, bool alive);
/* The engine is about to close. */
void lp_signals_detach(void);
/* The signal that ended the script, or 0. */
int lp_signals_received(void);

#endif
