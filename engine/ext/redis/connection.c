/* A connection's life. It holds the engine's memory until its last libuv callback has run. */
#include "connection.h"

#include <stdlib.h>

void lp_redis_release(lp_redis_connection *self) {
    if (--self->references > 0)
        return;
    self->api->resource_free(self->resource);
    self->api->timer_free(self->silence);
    if (self->reader)
        redisReaderFree(self->reader);
    self->api->release(self->engine);
    free(self);
}

static void for_each_request(lp_link *list, void (*action)(lp_redis_request *request)) {
    for (lp_link *link = list->next, *next; link != list; link = next) {
        next = link->next;
        action(LP_CONTAINER(link, lp_redis_request, link));
    }
}

/* The caller has a reference of its own, so ending requests cannot free the connection. */
void lp_redis_fail(lp_redis_connection *self, int code) {
    if (self->failure)
        return;
    self->failure = code;
    lp_redis_hang_up(self);
    for_each_request(&self->unanswered, lp_redis_request_end);
    for_each_request(&self->unsent, lp_redis_request_end);
}

void lp_redis_close(lp_redis_connection *self) {
    if (self->owner)
        *self->owner = NULL;
    self->owner = NULL;
    lp_redis_fail(self, UV_ECANCELED);
    lp_redis_release(self);
}

static void abandon(void *data) {
    lp_redis_connection *self = data;
    if (!self->owner)
        self->references++; /* in place of the owner's, which closing gives up */
    for_each_request(&self->unsent, lp_redis_request_free);
    for_each_request(&self->unanswered, lp_redis_request_free);
    for_each_request(&self->answered, lp_redis_request_free);
    self->api->timer_free(self->silence);
    self->silence = NULL;
    lp_redis_close(self);
}

static void fell_silent(void *self) {
    lp_redis_fail(self, UV_ETIMEDOUT);
}

bool lp_redis_open(const luapool_api *api, luapool_engine *engine, lp_redis_connection **owner,
                   const struct sockaddr *address, socklen_t size, int64_t timeout) {
    lp_redis_connection *self = malloc(sizeof *self);
    if (!self)
        return false;
    *self = (lp_redis_connection){
        .api = api,
        .engine = engine,
        .resource = api->resource_new(engine, abandon, self),
        .owner = owner,
        .references = 1,
        .reader = redisReaderCreate(),
        .silence = api->timer_new(engine, fell_silent, self),
        .timeout = timeout,
    };
    api->retain(engine);
    lp_link_init(&self->unsent);
    lp_link_init(&self->unanswered);
    lp_link_init(&self->answered);
    if (!self->resource || !self->reader || !self->silence) {
        lp_redis_release(self);
        return false;
    }
    *owner = self;
    self->failure = lp_redis_dial(self, address, size);
    return true;
}
