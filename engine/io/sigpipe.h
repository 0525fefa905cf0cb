/* Keeps a write to a closed pipe or socket from killing the host, without touching its handlers. */
#ifndef LP_SIGPIPE_H
#define LP_SIGPIPE_H

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <time.h>

/* Returns what lp_sigpipe_unblock needs. */
static inline bool lp_sigpipe_block(void) {
    sigset_t pipe_only, before;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    return !sigismember(&before, SIGPIPE);
}

/* Discards the signal, if one came. Keeps errno. */
static inline void lp_sigpipe_unblock(bool blocked_by_us) {
    if (!blocked_by_us)
        return;
    int saved = errno;
    sigset_t pipe_only;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_UNBLOCK, &pipe_only, NULL);
    errno = saved;
}

#endif
