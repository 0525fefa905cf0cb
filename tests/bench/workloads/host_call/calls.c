/* calls COUNT LIMIT WHEN: an asynchronous host function, completed "at-once" or "later" by the host's loop.
 */
#include <lauxlib.h>
#include <luapool.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum { MOST_WAITING = 100 };

typedef struct {
    uv_idle_t idle;
    luapool_engine *engine;
    luapool_token *waiting[MOST_WAITING];
    int count;
    bool later;
} host;

static void start(lua_State *L, void *number, luapool_token *token, void *context) {
    host *self = context;
    *(lua_Integer *)number = luaL_checkinteger(L, 1) * 2;
    if (self->later)
        self->waiting[self->count++] = token;
    else
        luapool_complete(token);
}

static int finish(lua_State *L, void *number) {
    lua_pushinteger(L, *(lua_Integer *)number);
    return 1;
}

static void complete_waiting(uv_idle_t *idle) {
    host *self = idle->data;
    for (int i = 0; i < self->count; i++)
        luapool_complete(self->waiting[i]);
    self->count = 0;
}

static void done(const luapool_result *result, void *data) {
    host *self = data;
    puts(result->status ? result->message : lua_tostring(result->state, -1));
    uv_close((uv_handle_t *)&self->idle, NULL);
    luapool_close(self->engine, NULL, NULL);
}

int main(int count, char **words) {
    static const luapool_function twice = {.size = sizeof twice,
                                           .name = "twice",
                                           .data_size = sizeof(lua_Integer),
                                           .start = start,
                                           .finish = finish};
    static const char script[] =
        "local pool, sum, count, limit = require 'pool', 0, ...\n"
        "pool.each(pool.range(count), function(n) n = twice(n) sum = sum + n end, limit)\n"
        "return tostring(sum)";
    static host self;
    luapool_config config = {.size = sizeof config, .loop = uv_default_loop()};
    if (count != 4 || luapool_new(&config, &self.engine, NULL) ||
        luapool_register(self.engine, &twice, &self))
        return 1;
    self.later = strcmp(words[3], "later") == 0;
    self.idle.data = &self;
    uv_idle_init(config.loop, &self.idle);
    uv_idle_start(&self.idle, complete_waiting);
    lua_pushinteger(luapool_state(self.engine), strtoll(words[1], NULL, 10));
    lua_pushinteger(luapool_state(self.engine), strtoll(words[2], NULL, 10));
    luapool_job_options options = {.size = sizeof options, .done = done, .data = &self, .arguments = 2};
    return luapool_run_string(self.engine, script, &options) || uv_run(config.loop, UV_RUN_DEFAULT);
}
