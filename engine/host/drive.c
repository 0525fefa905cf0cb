/* Driving an engine's own loop from outside, and closing an engine. */
#include "host.h"

#include <limits.h>

bool lp_host_may_finish(const lp_engine *engine) {
    const lp_host *host = engine->host;
    bool quiet = lp_list_empty(&engine->ready) && engine->pending == 0;
    return host->closing && lp_list_empty(&host->jobs) && (quiet || !host->patience.order);
}

static void finish_closing(lp_engine *engine) {
    lp_host *host = engine->host;
    engine->after_turn = NULL;
    if (!engine->closed && host->owns_state)
        lua_close(engine->main_thread);
    else if (!engine->closed)
        lp_module_remove(engine->main_thread);
    engine->host = NULL;
    lp_free(host->copied_message);
    lp_free(host->module_path);
    lp_free(host);
    lp_engine_release(engine);
}

bool lp_host_finish_closing(lp_engine *engine) {
    if (!lp_host_may_finish(engine))
        return false;
    finish_closing(engine);
    return true;
}

static void after_turn(lp_engine *engine) {
    lp_host_finish_closing(engine);
}

static void patience_ended(lp_engine *engine, lp_timer *timer) {
    (void)engine, (void)timer;
}

void luapool_close(luapool_engine *engine, void (*closed)(void *data), void *data) {
    lp_host *host = engine->host;
    engine->on_freed = closed;
    engine->on_freed_data = data;
    if (engine->closed) { /* by the host's lua_close */
        finish_closing(engine);
        return;
    }
    host->closing = true;
    lp_jobs_cancel(engine);
    lp_scope_cancel(engine, &engine->outside.base, LP_CANCELLED);
    host->patience.fire = patience_ended;
    lp_timer_start(engine, &host->patience, lp_clock_now(engine) + host->grace);
    engine->after_turn = after_turn;
}

int luapool_step(luapool_engine *engine, double budget) {
    int code = lp_host_check(engine, true);
    if (code != 0)
        return code;
    if (!(budget >= 0))
        return lp_host_fail(engine, LUAPOOL_MISUSE, "the budget must be 0 or more seconds");
    lp_driver_step(engine, lp_duration(budget));
    return lp_host_finish_closing(engine) ? LUAPOOL_CLOSED : 0;
}

int luapool_fd(const luapool_engine *engine) {
    return engine->closed ? LUAPOOL_CLOSED : engine->hosted ? LUAPOOL_MISUSE : uv_backend_fd(engine->loop);
}

int luapool_timeout(luapool_engine *engine) {
    lp_time patience = engine->closed               ? LP_FOREVER
                       : lp_host_may_finish(engine) ? 0
                                                    : lp_driver_patience(engine);
    lp_time milliseconds = (patience + LP_MILLISECOND - 1) / LP_MILLISECOND;
    return patience >= LP_FOREVER ? -1 : milliseconds < INT_MAX ? (int)milliseconds : INT_MAX;
}

int luapool_drain(luapool_engine *engine) {
    int code = luapool_step(engine, 0);
    while (code == 0 && (engine->host->closing || !lp_list_empty(&engine->host->jobs))) {
        lp_driver_sleep(engine);
        code = luapool_step(engine, 0.001);
    }
    return code;
}

int luapool_free(luapool_engine *engine) {
    if (!engine)
        return 0;
    bool state_closed = engine->closed && !engine->hosted;
    int code = state_closed ? 0 : lp_host_check(engine, true);
    if (code != 0)
        return code;
    if (state_closed || !engine->host->closing)
        luapool_close(engine, NULL, NULL);
    if (!state_closed && !lp_host_finish_closing(engine))
        luapool_drain(engine);
    return 0;
}
