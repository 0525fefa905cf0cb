/* Connects to the server, and watches the socket.
 *
 * The handle is unreferenced: only a waiting task keeps a host's loop alive. */
#include "connection.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

static void socket_closed(uv_handle_t *handle) {
    lp_redis_release(handle->data);
    free(handle);
}

void lp_redis_hang_up(lp_redis_connection *self) {
    if (!self->socket)
        return;
    uv_close((uv_handle_t *)&self->socket->poll, socket_closed);
    close(self->socket->descriptor);
    self->socket = NULL;
}

int lp_redis_dial(lp_redis_connection *self, const struct sockaddr *address, socklen_t size) {
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    lp_redis_socket *opened = calloc(1, sizeof *opened);
    int code = opened ? 0 : UV_ENOMEM;
    if (code == 0 && connect(descriptor, address, size) != 0 && errno != EINPROGRESS)
        code = -errno;
    if (code == 0)
        code = uv_poll_init(self->api->loop(self->engine), &opened->poll, descriptor);
    if (code != 0) {
        free(opened);
        close(descriptor);
        return code;
    }
    uv_unref((uv_handle_t *)&opened->poll);
    opened->poll.data = self;
    opened->descriptor = descriptor;
    self->socket = opened;
    self->references++;
    lp_redis_watch(self);
    return 0;
}

static void socket_ready(uv_poll_t *poll, int status, int events) {
    lp_redis_connection *self = poll->data;
    if (status < 0) { /* libuv says EBADF, whatever happened */
        int error = 0;
        getsockopt(self->socket->descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
        if (self->established)
            lp_redis_transfer(self, UV_READABLE); /* the server may have said why */
        lp_redis_fail(self, error ? -error : status);
    } else {
        self->established = true;
        lp_redis_transfer(self, events);
    }
}

void lp_redis_watch(lp_redis_connection *self) {
    int events = UV_READABLE | (!self->established || !lp_list_empty(&self->unsent) ? UV_WRITABLE : 0);
    if (self->socket && self->socket->events != events) {
        self->socket->events = events;
        uv_poll_start(&self->socket->poll, events, socket_ready);
    }
}
