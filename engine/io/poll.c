/* Waiting for any descriptor.
 *
 * libuv would make it non-blocking, for every process that shares it, and allows it one watcher. So
 * the loop watches an epoll set of the wait's own, with that descriptor in it. */
#include "descriptor.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

typedef struct {
    uv_poll_t poll;
    lp_resource resource;
    lp_engine *engine;
    lp_fiber *waiter;
    int fd, set;
} watch;

static void closed(uv_handle_t *handle) {
    watch *self = LP_CONTAINER(handle, watch, poll);
    lp_engine_release(self->engine);
    lp_free(self);
}

static bool stop(lp_engine *engine, void *data) {
    watch *self = data;
    lp_link_remove(&self->resource.link);
    lp_work_end(engine);
    uv_close((uv_handle_t *)&self->poll, closed);
    close(self->set);
    return true;
}

static void abandon(lp_engine *engine, lp_resource *resource) {
    stop(engine, LP_CONTAINER(resource, watch, resource));
}

static void ready(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    watch *self = LP_CONTAINER(handle, watch, poll);
    lp_wake(self->engine, self->waiter);
    stop(self->engine, self);
}

void lp_poll_wake(lp_engine *engine, int fd) {
    for (lp_link *link = engine->resources.next, *next; link != &engine->resources; link = next) {
        next = link->next;
        lp_resource *resource = LP_CONTAINER(link, lp_resource, link);
        if (resource->abandon == abandon && LP_CONTAINER(resource, watch, resource)->fd == fd)
            ready(&LP_CONTAINER(resource, watch, resource)->poll, 0, 0);
    }
}

static int start(watch *self, bool writing) {
    self->set = epoll_create1(EPOLL_CLOEXEC);
    if (self->set < 0)
        return -errno;
    struct epoll_event event = {.events = writing ? EPOLLOUT : EPOLLIN};
    int code = epoll_ctl(self->set, EPOLL_CTL_ADD, self->fd, &event) == 0 ? 0 : -errno;
    code = code ? code : uv_poll_init(self->engine->loop, &self->poll, self->set);
    if (code != 0)
        close(self->set);
    return code ? code : uv_poll_start(&self->poll, UV_READABLE, ready);
}

int lp_poll(lua_State *L) {
    static const lp_wait wait = {.undo = stop}, turn = {.name = "its turn"};
    lp_engine *engine = lp_engine_of(L);
    int fd = (int)luaL_checkinteger(L, 1);
    bool writing = luaL_checkstring(L, 2)[0] == 'w';
    lp_wait *named = lua_newuserdatauv(L, sizeof *named, 0);
    *named = wait;
    named->name = luaL_checkstring(L, 3);
    lp_fiber *fiber = lp_wait_begin(L, engine, named->name);
    struct pollfd now = {.fd = fd, .events = writing ? POLLOUT : POLLIN};
    if (poll(&now, 1, 0) == 1 && !(now.revents & POLLNVAL))
        return lp_park_for_a_turn(L, engine, &turn, NULL);

    watch *self = lp_alloc(engine->profile.heap, sizeof *self);
    if (!self)
        return lp_raise_out_of_memory(L);
    *self = (watch){.engine = engine, .waiter = fiber, .fd = fd, .resource.abandon = abandon};
    int code = now.revents & POLLNVAL ? UV_EBADF : start(self, writing);
    if (code != 0) {
        lp_free(self);
        lp_io_error_push(L, code, "%s: cannot wait for descriptor %d", named->name, fd);
        return lua_error(L);
    }
    lp_engine_retain(engine);
    lp_resource_add(engine, &self->resource);
    lp_work_begin(engine);
    return lp_park(L, engine, named, self);
}
