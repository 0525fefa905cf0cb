/* --progress, --timeline and --trace: opens their files, and tells lua/pool/observe what is wanted. */
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *what, *path;
    int fd, error;
} output;

static output picture = {.what = "timeline"}, trace = {.what = "trace"};
static lp_time started;
static bool records;

/* False if there has been an error, which it reports. */
static bool is_sound(const output *file) {
    if (file->error)
        (void)fprintf(stderr, "luapool: cannot write the %s to %s: %s\n", file->what, file->path,
                      strerror(file->error));
    return !file->error;
}

static bool open_output(output *file, const char *path) {
    file->path = path;
    if (path && (file->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
        file->error = errno;
    return is_sound(file);
}

bool lp_watch_open(const lp_arguments *arguments) {
    if (!open_output(&picture, arguments->picture) || !open_output(&trace, arguments->trace))
        return false;
    trace.error = trace.path ? lp_trace_open(trace.fd) : 0;
    return is_sound(&trace);
}

/* write_picture(svg) */
static int write_picture(lua_State *L) {
    size_t size;
    const char *svg = luaL_checklstring(L, 1, &size);
    picture.error = lp_write_all(picture.fd, svg, size);
    if (close(picture.fd) != 0 && !picture.error)
        picture.error = errno;
    return 0;
}

/* origin() -> the engine time that counts as 0, and a number that stands for the clock in use */
static int origin(lua_State *L) {
    const lp_clock *clock = &lp_engine_find(L)->clock;
    lua_pushinteger(L, clock->virtual ? clock->epoch : started + clock->skew);
    lua_pushinteger(L, clock->virtual ? clock->epoch : 0);
    return 2;
}

static void set_flag(lua_State *L, const char *name, bool value) {
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}

static void set_function(lua_State *L, const char *name, lua_CFunction function) {
    lua_pushcfunction(L, function);
    lua_setfield(L, -2, name);
}

void lp_watch_install(lua_State *L, lp_engine *engine, const lp_arguments *arguments) {
    records = arguments->timeline || picture.path || trace.path;
    if (!records && !arguments->progress)
        return;
    lp_import(L, "pool.core");
    lua_newtable(L);
    set_flag(L, "progress", arguments->progress);
    set_flag(L, "timeline", arguments->timeline);
    set_flag(L, "records", records);
    set_function(L, "origin", origin);
    if (picture.path)
        set_function(L, "write_picture", write_picture);
    if (trace.path) {
        set_function(L, "write_trace", lp_trace_write);
        lp_trace_start(engine);
    }
    lua_setfield(L, -2, "watching");
    lua_pop(L, 1);
    started = lp_clock_real();
}

static int close_recorder(lua_State *L) {
    lp_import_field(L, "pool.observe.recorder", "close");
    lua_call(L, 0, 0);
    return 0;
}

bool lp_watch_finish(lua_State *L) {
    if (!records)
        return true;
    records = false;
    (void)fflush(stdout); /* the timeline comes after what the script has written */
    lua_pushcfunction(L, close_recorder);
    bool drawn = lua_pcall(L, 0, 0, 0) == LUA_OK;
    if (!drawn) {
        (void)fprintf(stderr, "luapool: cannot finish the timeline or trace: %s\n",
                      luaL_tolstring(L, -1, NULL));
        lua_pop(L, 2);
    }
    if (trace.path)
        trace.error = lp_trace_finish();
    bool picture_is_sound = is_sound(&picture);
    return is_sound(&trace) && picture_is_sound && drawn;
}
