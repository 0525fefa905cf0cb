/* Signals and os.exit: the ways out of the command that must leave no child behind. */
#include "cli.h"

#include "io/terminal.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

/* One bit for each possible pid: any thread can update it, and a signal handler can read it. Pages
 * that no child has touched cost nothing. */
enum { PID_LIMIT = 1 << 22, WORD_BITS = 64, TERM_MS = 2000, PAUSE_MS = 5 };
static _Atomic uint64_t children[PID_LIMIT / WORD_BITS];
static atomic_int child_count;
static atomic_bool exiting;

static _Atomic(lp_engine *) the_engine;
static atomic_int received;
static atomic_bool cancel_wanted, status_wanted;

void lp_signals_note_child(int pid, bool alive) {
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

static void answer_signals(lp_engine *engine) {
    if (atomic_exchange(&status_wanted, false))
        lp_status_print();
    if (atomic_exchange(&cancel_wanted, false))
        lp_scope_cancel(engine, &engine->outside.base, LP_INTERRUPTED);
}

static void ask_engine(atomic_bool *wanted) {
    lp_engine *engine = the_engine;
    *wanted = true;
    if (engine)
        lp_engine_poke(engine);
}

static bool stdout_is_broken(void) {
    struct pollfd out = {.fd = STDOUT_FILENO};
    return poll(&out, 1, 0) == 1 && (out.revents & (POLLERR | POLLHUP));
}

static void on_signal(int number) {
    int saved = errno, none = 0;
    lp_engine *engine = the_engine;
    if (number == SIGUSR1) {
        ask_engine(&status_wanted);
    } else if (number == SIGXFSZ || (number == SIGPIPE && !stdout_is_broken())) {
        /* a full file or some other pipe, whose writer gets an error */
    } else if (atomic_compare_exchange_strong(&received, &none, number)) {
        ask_engine(&cancel_wanted);
    } else if (number == SIGINT || number == SIGTERM) {
        exiting = true;
        signal_children(SIGKILL);
        if (engine && engine->drew)
            lp_terminal_restore();
        lp_trace_rescue();
        _exit(128 + number);
    }
    errno = saved;
}

/* Ctrl-Z. The shell must get the whole screen; the bars take their rows again when they next draw. */
static void on_suspend(int number) {
    int saved = errno;
    lp_engine *engine = the_engine;
    if (engine && atomic_exchange(&engine->holds_rows, false))
        lp_terminal_restore();
    struct sigaction ours;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    (void)raise(number); /* returns after SIGCONT */
    sigaction(number, &ours, NULL);
    errno = saved;
}

/* os.exit; upvalue 1 is the original. */
static int exit_tidily(lua_State *L) {
    bool succeeds = lua_isboolean(L, 1) ? lua_toboolean(L, 1) : luaL_optinteger(L, 1, 0) == 0;
    exiting = true;
    if (signal_children(SIGTERM)) {
        for (int waited = 0; waited < TERM_MS && signal_children(0); waited += PAUSE_MS)
            poll(NULL, 0, PAUSE_MS);
        signal_children(SIGKILL);
    }
    bool recorded = lp_watch_finish(L), told = lp_ending_tell(L, succeeds && recorded);
    if (succeeds && !(recorded && told)) {
        lua_settop(L, 2);
        lua_pushinteger(L, LP_EXIT_FAILED);
        lua_replace(L, 1);
    }
    lp_signals_detach();
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

void lp_signals_install(lua_State *L, lp_engine *engine) {
    lua_getglobal(L, "os");
    lua_getfield(L, -1, "exit");
    lua_pushcclosure(L, exit_tidily, 1);
    lua_setfield(L, -2, "exit");
    lua_pop(L, 1);

    lp_status_install(L);
    engine->on_poke = answer_signals;
    the_engine = engine;

    /* Without SA_RESTART, so that a blocking io.read ends too. */
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
    struct sigaction action = {.sa_handler = on_signal}, before;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        sigaction(numbers[i], &action, &before);
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN) /* nohup */
            sigaction(SIGHUP, &before, NULL);
    }
    action.sa_flags = SA_RESTART; /* the script goes on, and so must its read */
    sigaction(SIGUSR1, &action, NULL);
    action = (struct sigaction){.sa_handler = on_suspend, .sa_flags = SA_RESTART | SA_NODEFER};
    sigaction(SIGTSTP, &action, &before);
    if (before.sa_handler == SIG_IGN)
        sigaction(SIGTSTP, &before, NULL);
    (void)signal(SIGCHLD, SIG_DFL); /* if it came ignored, exit statuses would be lost */
}

void lp_signals_detach(void) {
    the_engine = NULL;
}

int lp_signals_received(void) {
    return received;
}
