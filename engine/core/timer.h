/* The clock and its timers. Times are nanoseconds on the engine's own time line, which runs on
 * unbroken across switches between the real and the virtual clock. */
#ifndef LP_TIMER_H
#define LP_TIMER_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct luapool_engine lp_engine;
typedef int64_t lp_time;

#define LP_MILLISECOND INT64_C(1000000)
#define LP_SECOND INT64_C(1000000000)
/* Longer than any wait, and small enough to add to a time without overflow. */
#define LP_FOREVER (INT64_C(1) << 61)

/* Zero it before first use. `fire` must not run Lua. */
typedef struct lp_timer {
    lp_time when;
    uint64_t order; /* breaks ties; 0 while stopped */
    struct lp_timer *child, *sibling, *before;
    void (*fire)(lp_engine *engine, struct lp_timer *timer);
} lp_timer;

typedef struct {
    bool virtual;
    lp_time skew;        /* engine time minus real time, on the real clock */
    lp_time virtual_now; /* engine time, on the virtual clock */
    lp_time epoch;       /* the engine time that pool.now() calls zero, on the virtual clock */
} lp_clock;

lp_time lp_clock_real(void);
/* Wraps around; good for differences only. */
static inline uint32_t lp_clock_real_ms(void) {
    return (uint32_t)(lp_clock_real() / LP_MILLISECOND);
}
lp_time lp_clock_now(const lp_engine *engine);
/* What pool.now() shows for an engine time. */
double lp_clock_seconds(const lp_engine *engine, lp_time time);
/* Switches to the virtual clock, on which `epoch` shows as zero. */
void lp_clock_simulate(lp_engine *engine, lp_time epoch);

/* Seconds, which are not negative, as nanoseconds up to LP_FOREVER. */
lp_time lp_duration(double seconds);
/* Reads seconds from the stack; math.huge gives LP_FOREVER. `what` opens the error message. */
lp_time lp_check_duration(lua_State *L, int index, const char *what);

/* Starts, or moves, a timer. Allocates nothing, so it is safe in any callback. */
void lp_timer_start(lp_engine *engine, lp_timer *timer, lp_time when);
void lp_timer_stop(lp_engine *engine, lp_timer *timer);
void lp_timers_fire(lp_engine *engine, lp_time now);

#endif
