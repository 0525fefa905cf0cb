#include "helpers.h"

struct lp_helpers {
    uv_mutex_t mutex;
    uv_cond_t news;
    lp_link queue;
    int queued, idle, count;
    bool stopping;
    uv_thread_t threads[];
};

static void serve(void *data) {
    lp_helpers *helpers = data;
    uv_mutex_lock(&helpers->mutex);
    while (helpers->queued > 0 || !helpers->stopping) {
        if (helpers->queued == 0) {
            uv_cond_wait(&helpers->news, &helpers->mutex);
            continue;
        }
        lp_errand *errand = LP_CONTAINER(helpers->queue.next, lp_errand, link);
        lp_link_remove(&errand->link);
        helpers->queued--;
        helpers->idle--;
        uv_mutex_unlock(&helpers->mutex);
        errand->run(errand);
        uv_mutex_lock(&helpers->mutex);
        helpers->idle++;
    }
    uv_mutex_unlock(&helpers->mutex);
}

/* The process's signals are for the threads that the program knows of. */
static int add_thread(lp_helpers *helpers) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = uv_thread_create(&helpers->threads[helpers->count], serve, helpers);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    helpers->count += code == 0;
    helpers->idle += code == 0;
    return code;
}

int lp_helpers_submit(lp_engine *engine, lp_helper_set set, lp_errand *errand) {
    int most = set == LP_FOR_LUA ? LP_MOST_LUA_THREADS : LP_MOST_BLOCKING_THREADS;
    lp_helpers *helpers = engine->helpers[set];
    if (!helpers) {
        helpers = lp_alloc(engine->profile.heap, sizeof *helpers + most * sizeof(uv_thread_t));
        if (!helpers)
            return UV_ENOMEM;
        uv_mutex_init(&helpers->mutex);
        uv_cond_init(&helpers->news);
        lp_link_init(&helpers->queue);
        engine->helpers[set] = helpers;
    }
    uv_mutex_lock(&helpers->mutex);
    int code = helpers->idle <= helpers->queued && helpers->count < most ? add_thread(helpers) : 0;
    /* A Lua thread is busy for a whole call, which may itself be waiting for this one. */
    if (code == 0 || (set == LP_FOR_BLOCKING && helpers->count > 0)) {
        code = 0;
        lp_list_append(&helpers->queue, &errand->link);
        helpers->queued++;
    }
    uv_mutex_unlock(&helpers->mutex);
    uv_cond_signal(&helpers->news);
    return code;
}

bool lp_helpers_withdraw(lp_engine *engine, lp_helper_set set, lp_errand *errand) {
    lp_helpers *helpers = engine->helpers[set];
    uv_mutex_lock(&helpers->mutex);
    bool waiting = !lp_list_empty(&errand->link);
    lp_link_remove(&errand->link);
    helpers->queued -= waiting;
    uv_mutex_unlock(&helpers->mutex);
    return waiting;
}

void lp_helpers_join(lp_engine *engine) {
    for (int set = 0; set < LP_HELPER_SETS; set++) {
        lp_helpers *helpers = engine->helpers[set];
        if (!helpers)
            continue;
        uv_mutex_lock(&helpers->mutex);
        helpers->stopping = true;
        uv_cond_broadcast(&helpers->news);
        uv_mutex_unlock(&helpers->mutex);
        for (int i = 0; i < helpers->count; i++)
            uv_thread_join(&helpers->threads[i]);
        uv_cond_destroy(&helpers->news);
        uv_mutex_destroy(&helpers->mutex);
        lp_free(helpers);
        engine->helpers[set] = NULL;
    }
}
