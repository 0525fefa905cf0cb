/* A TCP server that owns its libuv loop, and answers while scripts run on it. Each line is a command:
 *
 *     ping          pong
 *     run CODE      started ID; and later: done ID RESULT, or failed ID MESSAGE
 *     cancel ID
 *     quit
 *
 * It prints its port, and serves one client. Scripts have no capabilities, but can call square(n). */
#include <lauxlib.h>
#include <luapool.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

typedef struct {
    uv_tcp_t listener, client;
    luapool_engine *engine;
    char input[4096];
    size_t size;
} server;

/* square(n) is computed by the host's own means, here libuv's thread pool, and completed from there. */
typedef struct {
    uv_work_t request;
    luapool_token *token;
    lua_Integer *number;
} order;

static void square_work(uv_work_t *request) {
    order *square = (order *)request;
    *square->number = (lua_Integer)((lua_Unsigned)*square->number * (lua_Unsigned)*square->number);
    luapool_complete(square->token); /* the call's data is gone after this */
}

static void square_free(uv_work_t *request, int status) { free(request); }

static void square_start(lua_State *L, void *number, luapool_token *token, void *loop) {
    *(lua_Integer *)number = luaL_checkinteger(L, 1);
    order *square = malloc(sizeof *square);
    if (!square) {
        luaL_error(L, "not enough memory");
        return;
    }
    *square = (order){.token = token, .number = number};
    uv_queue_work(loop, &square->request, square_work, square_free);
}

static int square_finish(lua_State *L, void *number) {
    lua_pushinteger(L, *(lua_Integer *)number);
    return 1;
}

static const luapool_function square = {
    .size = sizeof square,
    .name = "square",
    .data_size = sizeof(lua_Integer),
    .start = square_start,
    .finish = square_finish,
};

/* Answers are short, so this example does not queue them. */
static void answer(server *self, const char *word, luapool_job job, const char *text) {
    char line[512];
    snprintf(line, sizeof line, job ? "%s %llu %.400s\n" : "%s\n", word, (unsigned long long)job, text);
    uv_try_write((uv_stream_t *)&self->client, &(uv_buf_t){line, strlen(line)}, 1);
}

static void job_done(const luapool_result *result, void *self) {
    bool has_text = result->count > 0 && lua_type(result->state, -1) == LUA_TSTRING;
    if (result->status != 0)
        answer(self, "failed", result->job, result->message);
    else
        answer(self, "done", result->job, has_text ? lua_tostring(result->state, -1) : "");
}

static void engine_closed(void *data) {
    server *self = data;
    uv_close((uv_handle_t *)&self->client, NULL);
}

static void quit(server *self) {
    uv_read_stop((uv_stream_t *)&self->client);
    luapool_close(self->engine, engine_closed, self);
    self->engine = NULL;
}

static void obey(server *self, const char *line) {
    luapool_job job = 0;
    luapool_job_options options = {sizeof options, job_done,       self,
                                   &job,           .deadline = 60, .own_environment = true};
    if (strcmp(line, "ping") == 0)
        answer(self, "pong", 0, "");
    else if (strncmp(line, "run ", 4) == 0 && luapool_run_string(self->engine, line + 4, &options) == 0)
        answer(self, "started", job, "");
    else if (strncmp(line, "cancel ", 7) == 0)
        luapool_cancel(self->engine, strtoull(line + 7, NULL, 10));
    else if (strcmp(line, "quit") == 0)
        quit(self);
    else
        answer(self, "refused", 0, "");
}

static void offer_room(uv_handle_t *client, size_t suggested, uv_buf_t *room) {
    server *self = client->data;
    *room = uv_buf_init(self->input + self->size, (unsigned)(sizeof self->input - self->size));
}

static void received(uv_stream_t *client, ssize_t count, const uv_buf_t *room) {
    server *self = client->data;
    if (count < 0) quit(self);
    self->size += count > 0 ? (size_t)count : 0;
    for (char *end; self->engine && (end = memchr(self->input, '\n', self->size));) {
        *end = '\0';
        obey(self, self->input);
        self->size -= (size_t)(end + 1 - self->input);
        memmove(self->input, end + 1, self->size);
    }
}

static void connected(uv_stream_t *listener, int status) {
    server *self = listener->data;
    if (status != 0 || uv_accept(listener, (uv_stream_t *)&self->client) != 0) return;
    uv_read_start((uv_stream_t *)&self->client, offer_room, received);
    uv_close((uv_handle_t *)listener, NULL);
}

int main(void) {
    static server self;
    uv_loop_t *loop = uv_default_loop();
    signal(SIGPIPE, SIG_IGN); /* for this program's own writes */
    luapool_config config = {sizeof config, .loop = loop, .deny = LUAPOOL_CAN_ALL, .memory_limit = 64 << 20};
    if (luapool_new(&config, &self.engine, NULL) != 0 || luapool_register(self.engine, &square, loop) != 0)
        return 1;

    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", 0, &address);
    uv_tcp_init(loop, &self.listener);
    uv_tcp_init(loop, &self.client);
    self.listener.data = self.client.data = &self;
    uv_tcp_bind(&self.listener, (struct sockaddr *)&address, 0);
    if (uv_listen((uv_stream_t *)&self.listener, 1, connected) != 0) return 1;
    uv_tcp_getsockname(&self.listener, (struct sockaddr *)&address, &(int){sizeof address});
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    uv_run(loop, UV_RUN_DEFAULT);
    return uv_loop_close(loop) != 0;
}
