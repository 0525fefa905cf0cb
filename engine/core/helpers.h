/* The engine's own threads: started on demand, reused, and joined when it closes.
 *
 * libuv's shared pool is left to the host. It has four threads, and aborts if it cannot start them. */
#ifndef LP_HELPERS_H
#define LP_HELPERS_H

#include "engine.h"

typedef struct lp_errand {
    lp_link link;
    void (*run)(struct lp_errand *errand); /* on a helper, with every signal blocked */
} lp_errand;

/* Returns 0, or a negative code if there is no thread to run it. Only blocking work waits for one. */
int lp_helpers_submit(lp_engine *engine, lp_helper_set set, lp_errand *errand);
/* Takes back an errand; false if it has started. */
bool lp_helpers_withdraw(lp_engine *engine, lp_helper_set set, lp_errand *errand);
/* Ends the idle threads, which count against the system's limits as children do. True if there were any. */
bool lp_helpers_shed(lp_engine *engine);
/* Waits for the errands that were not withdrawn, and ends the threads. */
void lp_helpers_join(lp_engine *engine);

enum { LP_MOST_BLOCKING_THREADS = 64 };

#endif
