/* Timers, in an intrusive pairing heap: starting one costs O(1) and cannot fail.
 *
 * `before` is a timer's left sibling, or its parent if it is the first child. */
#include "engine.h"

static bool earlier(const lp_timer *a, const lp_timer *b) {
    return a->when != b->when ? a->when < b->when : a->order < b->order;
}

/* Leaves the new root's own sibling and `before` for the caller to set. */
static lp_timer *meld(lp_timer *a, lp_timer *b) {
    lp_timer *root = earlier(a, b) ? a : b, *below = root == a ? b : a;
    below->sibling = root->child;
    if (root->child)
        root->child->before = below;
    below->before = root;
    root->child = below;
    return root;
}

/* Melds siblings in pairs from the left, then the pairs from the right. */
static lp_timer *meld_siblings(lp_timer *first) {
    lp_timer *pairs = NULL;
    while (first) {
        lp_timer *pair = first, *second = first->sibling;
        first = second ? second->sibling : NULL;
        if (second)
            pair = meld(pair, second);
        pair->sibling = pairs;
        pairs = pair;
    }
    lp_timer *root = NULL;
    while (pairs) {
        lp_timer *pair = pairs;
        pairs = pair->sibling;
        root = root ? meld(root, pair) : pair;
    }
    return root;
}

void lp_timer_stop(lp_engine *engine, lp_timer *timer) {
    if (!timer->order)
        return;
    timer->order = 0;
    if (engine->closed)
        return; /* the heap runs through memory that Lua may have freed */

    lp_timer *orphans = meld_siblings(timer->child);
    if (timer == engine->timers) {
        engine->timers = orphans;
        return;
    }
    if (timer->before->child == timer)
        timer->before->child = timer->sibling;
    else
        timer->before->sibling = timer->sibling;
    if (timer->sibling)
        timer->sibling->before = timer->before;
    if (orphans)
        engine->timers = meld(engine->timers, orphans);
}

void lp_timer_start(lp_engine *engine, lp_timer *timer, lp_time when) {
    lp_timer_stop(engine, timer);
    if (when >= LP_FOREVER || engine->closed)
        return;
    timer->when = when;
    timer->order = ++engine->timers_started;
    timer->child = NULL;
    engine->timers = engine->timers ? meld(engine->timers, timer) : timer;
    if (engine->hosted)
        lp_hosted_schedule(engine);
}

void lp_timers_fire(lp_engine *engine, lp_time now) {
    /* A timer that a callback starts waits for the next round, or it could hold the loop here. */
    uint64_t newest = engine->timers_started;
    lp_timer *timer;
    while ((timer = engine->timers) && timer->when <= now && timer->order <= newest) {
        lp_timer_stop(engine, timer);
        timer->fire(engine, timer);
    }
}
