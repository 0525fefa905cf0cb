/* Finds the server, tries each of its addresses in turn, and watches the socket.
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

static int connect_to(lp_redis_connection *self, const struct addrinfo *address) {
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    lp_redis_socket *opened = calloc(1, sizeof *opened);
    int code = opened ? 0 : UV_ENOMEM;
    if (code == 0 && connect(descriptor, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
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

/* `code` is why the last address failed. */
static void try_next_address(lp_redis_connection *self, int code) {
    while (code != 0 && self->next_address) {
        code = connect_to(self, self->next_address);
        self->next_address = self->next_address->ai_next;
    }
    if (code != 0)
        lp_redis_fail(self, code);
}

static void socket_ready(uv_poll_t *poll, int status, int events) {
    lp_redis_connection *self = poll->data;
    int error = 0;
    if (status < 0) /* libuv says EBADF, whatever happened */
        getsockopt(self->socket->descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (status < 0 && !self->established) {
        lp_redis_hang_up(self);
        try_next_address(self, error ? -error : status);
    } else if (status < 0) {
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

static void use_addresses(lp_redis_connection *self, struct addrinfo *addresses) {
    self->addresses = self->next_address = addresses;
    if (!self->failure)
        try_next_address(self, UV_EAI_NODATA);
}

static void looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses) {
    lp_redis_connection *self = LP_CONTAINER(lookup, lp_redis_connection, lookup);
    self->looking_up = false;
    if (status < 0)
        lp_redis_fail(self, status);
    use_addresses(self, addresses);
    lp_redis_release(self);
}

void lp_redis_dial(lp_redis_connection *self, const char *host, const char *port) {
    /* An address needs no lookup, and so no thread. */
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST}, *addresses;
    if (getaddrinfo(host, port, &hints, &addresses) == 0) {
        use_addresses(self, addresses);
        return;
    }
    hints.ai_flags = 0;
    int code = uv_getaddrinfo(self->api->loop(self->engine), &self->lookup, looked_up, host, port, &hints);
    self->looking_up = code == 0;
    self->references += self->looking_up;
    if (code != 0)
        lp_redis_fail(self, code);
}
