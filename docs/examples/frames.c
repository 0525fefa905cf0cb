/* A frame loop on poll(), which gives the engine 2 ms at a time. */
#include <luapool.h>
#include <poll.h>
#include <stdio.h>

static const char script[] = "local pool = require 'pool'\n"
                             "local count = pool.each(pool.range(2000000), math.sqrt)\n"
                             "print(count, pool.exec({ 'echo', 'hello' }).stdout:match '%a+')";

static void job_done(const luapool_result *result, void *status) {
    *(int *)status = result->status;
    if (result->status != 0) fprintf(stderr, "%s\n", result->message);
}

int main(void) {
    enum { RUNNING = 1, FRAME_MS = 16 };
    int status = RUNNING, frames = 0;
    luapool_engine *engine;
    if (luapool_new(NULL, &engine, NULL) != 0) return 1;
    luapool_job_options options = {.size = sizeof options, .done = job_done, .data = &status};
    if (luapool_run_string(engine, script, &options) != 0) status = LUAPOOL_FAILED;

    while (status == RUNNING) {
        int timeout = luapool_timeout(engine);
        struct pollfd events = {.fd = luapool_fd(engine), .events = POLLIN};
        poll(&events, 1, timeout < 0 || timeout > FRAME_MS ? FRAME_MS : timeout);
        luapool_step(engine, 0.002);
        frames++; /* a game would draw here */
    }
    printf("%d frames\n", frames);
    luapool_free(engine);
    return status != 0;
}
