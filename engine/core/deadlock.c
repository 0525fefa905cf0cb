/* Chooses the wait that raises `deadlock`, once nothing can happen any more. */
#include "engine.h"

enum { BUSY, EVEN_IDLE, EVEN_JOINING };

static lp_fiber *find_victim(lp_scope *top, int reach) {
    for (lp_scope *scope = top; scope; scope = lp_scope_next(top, scope, true)) {
        lp_fiber *fiber = lp_fiber_parked_in(scope);
        if (fiber && reach == EVEN_JOINING)
            lp_queue_weaken_join(fiber);
        if (fiber && !fiber->wait->join && (reach > BUSY || !fiber->wait->idle))
            return fiber;
    }
    return NULL;
}

/* Background tasks may wait for something that the script would do next. So the error goes to the
 * script, or else into the call that it is joining, which is the newest thing in its scope. */
void lp_deadlock_break(lp_engine *engine) {
    lp_fiber *outside = &engine->outside, *victim = NULL;
    lp_scope *oldest = outside->scope->first_child;
    if (outside->state == LP_PARKED && !outside->wait->join)
        victim = outside;
    else if (oldest)
        victim = find_victim(LP_CONTAINER(oldest->siblings.previous, lp_scope, siblings), BUSY);
    for (int reach = BUSY; !victim && reach <= EVEN_JOINING; reach++)
        victim = find_victim(&outside->base, reach);
    if (victim)
        lp_wait_interrupt(engine, victim, LP_RAISE_DEADLOCK);
}
