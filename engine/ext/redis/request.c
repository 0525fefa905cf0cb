/* Requests: each moves from `unsent` to `unanswered` to `answered`, where its task picks it up. */
#include "connection.h"

#include <errno.h>
#include <stdlib.h>

static lp_redis_request *oldest(const lp_link *list) {
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that a request is unlinked when freed */
    return LP_CONTAINER(list->next, lp_redis_request, link);
}

static void move_to(lp_link *list, lp_redis_request *request) {
    lp_link_remove(&request->link);
    lp_list_append(list, &request->link);
}

static void restart_timeout(lp_redis_connection *self) {
    self->api->timer_start(self->silence, self->api->now(self->engine) + self->timeout);
}

void lp_redis_request_free(lp_redis_request *request) {
    lp_link_remove(&request->link);
    redisFreeCommand(request->command);
    if (request->reply)
        freeReplyObject(request->reply);
    lp_redis_release(request->connection);
    free(request);
}

void lp_redis_request_disown(lp_redis_request *request) {
    lp_redis_connection *self = request->connection;
    request->task = NULL;
    if (--self->waiters == 0) {
        self->api->timer_stop(self->silence);
        self->api->work_end(self->engine);
    }
}

void lp_redis_request_end(lp_redis_request *request) {
    lp_redis_connection *self = request->connection;
    if (!request->task) {
        lp_redis_request_free(request);
        return;
    }
    move_to(&self->answered, request);
    self->api->wake(self->engine, request->task);
    lp_redis_request_disown(request);
}

static int send_requests(lp_redis_connection *self) {
    while (!lp_list_empty(&self->unsent)) {
        lp_redis_request *request = oldest(&self->unsent);
        ssize_t sent = send(self->socket->descriptor, request->command + request->sent,
                            request->length - request->sent, MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EAGAIN || errno == EINTR ? 0 : -errno;
        request->sent += sent;
        if (request->sent == request->length)
            move_to(&self->unanswered, request);
    }
    return 0;
}

static void answer(const lp_link *list, redisReply *reply) {
    lp_redis_request *request = oldest(list);
    request->reply = reply;
    lp_redis_request_end(request);
}

/* Redis refuses an oversized command before it has all of it, and hangs up. Returns why the connection ends.
 */
static int take_early_reply(lp_redis_connection *self, redisReply *reply) {
    if (reply->type != REDIS_REPLY_ERROR || lp_list_empty(&self->unsent) ||
        oldest(&self->unsent)->sent == 0) {
        freeReplyObject(reply);
        return UV_EPROTO;
    }
    answer(&self->unsent, reply);
    return UV_ECONNRESET;
}

static int receive_replies(lp_redis_connection *self) {
    char bytes[64 * 1024];
    ssize_t count = recv(self->socket->descriptor, bytes, sizeof bytes, 0);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;
    if (count == 0)
        return UV_ECONNRESET;
    redisReaderFeed(self->reader, bytes, count); /* a failure here shows in the next call */
    void *reply;
    while (redisReaderGetReply(self->reader, &reply) == REDIS_OK) {
        if (!reply)
            return 0;
        if (lp_list_empty(&self->unanswered))
            return take_early_reply(self, reply);
        answer(&self->unanswered, reply);
    }
    return self->reader->err == REDIS_ERR_OOM ? UV_ENOMEM : UV_EPROTO;
}

void lp_redis_transfer(lp_redis_connection *self, int events) {
    int code = send_requests(self);
    if (code != 0)
        receive_replies(self); /* the server may have said why */
    else if (events & UV_READABLE)
        code = receive_replies(self);
    if (code != 0)
        lp_redis_fail(self, code);
    else if (self->waiters > 0)
        restart_timeout(self);
    lp_redis_watch(self);
}

lp_redis_request *lp_redis_request_start(lp_redis_connection *self, luapool_task *task, int count,
                                         const char **words, const size_t *lengths) {
    lp_redis_request *request = calloc(1, sizeof *request);
    int length = request ? redisFormatCommandArgv(&request->command, count, words, lengths) : -1;
    if (length < 0) {
        free(request);
        return NULL;
    }
    request->connection = self;
    request->task = task;
    request->length = length;
    self->references++;
    lp_list_append(&self->unsent, &request->link);
    if (self->waiters++ == 0) {
        self->api->work_begin(self->engine);
        restart_timeout(self);
    }
    /* The task has not parked yet, so an error must wait: the request stays unsent, and meets it again. */
    if (self->established)
        send_requests(self);
    lp_redis_watch(self);
    return request;
}
