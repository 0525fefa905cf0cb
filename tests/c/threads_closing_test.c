/* Closing an engine at every stage, with each kind of work pending, and many engines in one process. */
#include "host_support.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/wait.h>

/* Its listener never accepts, so a connection to it stays silent. */
static int silent_port;

static int listen_silently(void **state) {
    (void)state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return -1;
    silent_port = ntohs(address.sin_port);
    return 0;
}

static const char everything[] =
    "local http, net, fs, pool, port = require 'pool.http', require 'pool.net', require 'pool.fs', pool, "
    "port\n"
    "pool.all {\n"
    "    function() pool.sleep(1000) end,\n"
    "    function() pool.exec { 'sleep', 1000 } end,\n"
    "    function() http.get('http://127.0.0.1:' .. port) end,\n"
    "    function() local socket <close> = net.connect('127.0.0.1', port) socket:read() end,\n"
    "    function() later(1) end,\n"
    "    function() while true do fs.read '/proc/self/stat' pool.sleep(0.001) end end,\n"
    "    function() pool.each({1, 2, 3}, function() pool.exec { 'sleep', 1000 } end, { threads = true, limit "
    "= 2 }) end,\n"
    "    function() local p = pool.new(1) p:submit(pool.sleep, 1000) p:submit(print) p:wait() end,\n"
    "    function() for _ in pool.stream(pool.wrap(function() pool.sleep(1000) end), print) do end end,\n"
    "}";

typedef enum { BY_CLOSE, BY_LUA_CLOSE } way;

static void tick(uv_timer_t *timer) {
    count_call(timer->data);
}

static void close_after(int milliseconds, bool hosted, way how) {
    uv_loop_t loop;
    uv_timer_t timer;
    int ticks = 0, closed = 0;
    uv_loop_init(&loop);
    uv_timer_init(&loop, &timer);
    timer.data = &ticks;
    uv_timer_start(&timer, tick, 1, 1);
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_pushinteger(L, silent_port);
    lua_setglobal(L, "port");
    luapool_engine *engine = open_engine(CONFIG(.state = L, .loop = hosted ? &loop : NULL));
    desk calls = {0};
    ending end = {0};
    luapool_register(engine, &later, &calls);
    start_job(engine, everything, &end);
    while (ticks < milliseconds) {
        uv_run(&loop, UV_RUN_ONCE);
        luapool_step(engine, 0);
    }

    if (how == BY_LUA_CLOSE)
        lua_close(L);
    luapool_close(engine, count_call, &closed);
    if (calls.count && milliseconds % 2)
        complete_from_another_thread(calls.tokens[0]);
    while (!closed)
        hosted ? uv_run(&loop, UV_RUN_ONCE) : luapool_drain(engine);
    if (calls.count && milliseconds % 2 == 0)
        luapool_complete(calls.tokens[0]);
    if (how == BY_CLOSE)
        lua_close(L);

    assert_int_equal(closed, 1);
    assert_int_equal(end.calls, 1);
    assert_int_equal(end.status, how == BY_CLOSE ? LUAPOOL_CANCELLED : LUAPOOL_CLOSED);
    assert_int_equal(calls.releases, calls.count);
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    int seen = ticks;
    while (ticks == seen)
        uv_run(&loop, UV_RUN_ONCE);
    uv_close((uv_handle_t *)&timer, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

TEST(closing_at_every_stage_leaves_nothing) {
    close_after(30, true, BY_CLOSE); /* the libraries open what they keep for good */
    int descriptors = count_entries("/proc/self/fd");
    for (int milliseconds = 0; milliseconds < 50; milliseconds += 1 + milliseconds / 3) {
        for (int kind = 0; kind < 4; kind++)
            close_after(milliseconds, kind & 1, kind & 2 ? BY_LUA_CLOSE : BY_CLOSE);
    }
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

static void *counting_alloc(void *held, void *block, size_t old_size, size_t size) {
    *(atomic_size_t *)held += size - (block ? old_size : 0);
    if (size > 0)
        return realloc(block, size);
    free(block);
    return NULL;
}

static void cycle(void *failures) {
    atomic_size_t held = 0;
    luapool_engine *engine;
    int code = luapool_new(&CONFIG(.allocate = counting_alloc, .data = &held, .interrupt_signal = SIGRTMIN),
                           &engine, NULL);
    code = code
               ? code
               : luapool_run_string(
                     engine,
                     "local pool = require 'pool'\n"
                     "assert(require 'pool.fs'.stat '/')\n"
                     "assert(pool.map({4, 9}, math.sqrt, {threads = true, limit = 1, timeout = 99})[2] == 3)",
                     NULL);
    luapool_free(engine);
    *(atomic_int *)failures += code != 0 || held != 0;
}

/* A thread that has been joined stays in /proc for a moment. */
static void assert_threads_return_to(int count) {
    for (int waited = 0; count_entries("/proc/self/task") > count && waited < 5000; waited++)
        poll(NULL, 0, 1);
    assert_in_range(count_entries("/proc/self/task"), 1, count);
}

TEST(a_thousand_engines_leave_no_memory_descriptor_or_thread) {
    atomic_int failures = 0;
    cycle(&failures);
    int descriptors = count_entries("/proc/self/fd"), threads = count_entries("/proc/self/task");
    for (int round = 0; round < 1000; round++)
        cycle(&failures);
    assert_int_equal(failures, 0);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    assert_threads_return_to(threads);
}

static void cycles(void *failures) {
    for (int round = 0; round < 20; round++)
        cycle(failures);
}

TEST(engines_on_several_threads_do_not_meet) {
    atomic_int failures = 0;
    uv_thread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(uv_thread_create(&threads[i], cycles, &failures), 0);
    for (int i = 0; i < 4; i++)
        uv_thread_join(&threads[i]);
    assert_int_equal(failures, 0);
}

static void count_line(const char *line, size_t size, void *count) {
    *(atomic_int *)count += size == strlen("a\t42\n") && memcmp(line, "a\t42\n", size) == 0;
}

static int give_answer(luapool_engine *engine, void *data) {
    (void)data;
    return luaL_dostring(luapool_state(engine), "answer = 42");
}

static int refuse_thread(luapool_engine *engine, void *data) {
    (void)engine, (void)data;
    return -1;
}

TEST(threads_get_the_hosts_hooks) {
    atomic_int lines = 0;
    luapool_engine *engine =
        open_engine(CONFIG(.print = count_line, .thread_init = give_answer, .data = &lines));
    RUN(engine,
        "print('a', 42) pool.each(pool.range(9), function() print('a', answer) end, {threads = true})");
    luapool_free(engine);
    assert_int_equal(lines, 10);

    engine = open_engine(CONFIG(.thread_init = refuse_thread));
    RUN(engine, "for _, outcome in ipairs(pool.settle(pool.range(9), math.abs, {threads = true})) do\n"
                "assert(outcome.error:find 'thread_init failed') end");
    luapool_free(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(closing_at_every_stage_leaves_nothing),
        cmocka_unit_test(a_thousand_engines_leave_no_memory_descriptor_or_thread),
        cmocka_unit_test(engines_on_several_threads_do_not_meet),
        cmocka_unit_test(threads_get_the_hosts_hooks),
    };
    return cmocka_run_group_tests(tests, listen_silently, NULL);
}
