/* The children of all the command's engines, for the exits that cannot wait for their tasks. */
#include "cli.h"

#include <poll.h>
#include <sys/wait.h>

/* One bit for each possible pid: any thread can update it, and a signal handler can read it. Pages
 * that no child has touched cost nothing. */
enum { PID_LIMIT = 1 << 22, WORD_BITS = 64, TERM_MS = 2000, PAUSE_MS = 5 };
static _Atomic uint64_t children[PID_LIMIT / WORD_BITS];
static atomic_int child_count;
static atomic_bool exiting;

void lp_children_note(int pid, bool alive) {
    uint64_t bit = UINT64_C(1) << (pid % WORD_BITS);
    if (alive)
        children[pid / WORD_BITS] |= bit;
    else
        children[pid / WORD_BITS] &= ~bit;
    child_count += alive ? 1 : -1;
    if (alive && exiting) /* started by a thread, while the others are being ended */
        kill(pid, SIGKILL);
}

/* Whether any child was there to be signalled. One that shares our terminal leads no group. */
static bool signal_children(int number) {
    bool found = false;
    for (int word = 0; child_count > 0 && word < PID_LIMIT / WORD_BITS; word++) {
        for (uint64_t bits = children[word]; bits; bits &= bits - 1) {
            pid_t pid = word * WORD_BITS + __builtin_ctzll(bits);
            bool running = waitpid(pid, NULL, WNOHANG) == 0;
            found |= kill(-pid, number) == 0 || (running && kill(pid, number) == 0);
        }
    }
    return found;
}

void lp_children_kill(void) {
    exiting = true;
    signal_children(SIGKILL);
}

void lp_children_end(void) {
    exiting = true;
    if (!signal_children(SIGTERM))
        return;
    for (int waited = 0; waited < TERM_MS && signal_children(0); waited += PAUSE_MS)
        poll(NULL, 0, PAUSE_MS);
    signal_children(SIGKILL);
}
