/* Watches libcurl's sockets.
 *
 * libcurl drops a connection's watch after each response and asks for it again with the next
 * request. So the watch stays until an unwanted event comes, which saves two system calls a request. */
#include "client.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct lp_socket {
    uv_poll_t poll;
    lp_client *client;
    int fd;
    int wanted, watched; /* UV_READABLE and UV_WRITABLE */
    bool ours;           /* opened here, so we hear of its closing; a name lookup's descriptor is not */
};

static lp_socket *find(const lp_client *client, int fd) {
    return fd < client->socket_capacity ? client->sockets[fd] : NULL;
}

static void poll_closed(uv_handle_t *handle) {
    lp_socket *socket = handle->data;
    lp_client_handle_closed(socket->client);
    free(socket);
}

static void forget(lp_socket *socket) {
    if (!socket)
        return;
    socket->client->sockets[socket->fd] = NULL;
    uv_close((uv_handle_t *)&socket->poll, poll_closed);
}

static bool make_room(lp_client *client, int fd) {
    if (fd < client->socket_capacity)
        return true;
    int capacity = 2 * fd + 1;
    lp_socket **sockets = reallocarray(client->sockets, (size_t)capacity, sizeof(lp_socket *));
    if (!sockets)
        return false;
    while (client->socket_capacity < capacity)
        sockets[client->socket_capacity++] = NULL;
    client->sockets = sockets;
    return true;
}

static lp_socket *add(lp_client *client, int fd, bool ours) {
    lp_socket *socket = make_room(client, fd) ? malloc(sizeof *socket) : NULL;
    if (!socket)
        return NULL;
    *socket = (lp_socket){.client = client, .fd = fd, .ours = ours};
    if (uv_poll_init(client->api->loop(client->engine), &socket->poll, fd) != 0) {
        free(socket);
        return NULL;
    }
    socket->poll.data = socket;
    uv_unref((uv_handle_t *)&socket->poll);
    client->open_handles++;
    return client->sockets[fd] = socket;
}

static void on_event(uv_poll_t *poll, int status, int events) {
    lp_socket *socket = poll->data;
    if (status < 0 || !socket->wanted) {
        uv_poll_stop(poll);
        socket->watched = 0;
    }
    if (!socket->wanted)
        return;
    if (status < 0) {
        /* Let libcurl meet the error by reading or writing, so that it can name it, and still take
         * an answer that came first. */
        events = socket->watched = socket->wanted;
        uv_poll_start(poll, events, on_event);
    }
    int ready = (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
    lp_client_act(socket->client, socket->fd, ready);
}

/* Failure is not reported to libcurl, which would end every transfer. This one times out instead. */
int lp_socket_watch(CURL *easy, curl_socket_t fd, int what, void *data, void *assigned) {
    (void)easy, (void)assigned;
    lp_socket *socket = find(data, fd);
    if (what == CURL_POLL_REMOVE) {
        if (socket && socket->ours)
            socket->wanted = 0;
        else
            forget(socket);
        return 0;
    }
    if (!socket && !(socket = add(data, fd, false)))
        return 0;
    socket->wanted = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    if (socket->wanted != socket->watched)
        uv_poll_start(&socket->poll, socket->watched = socket->wanted, on_event);
    return 0;
}

/* Without SOCK_CLOEXEC, child processes would inherit live connections. */
int lp_socket_open(lp_client *client, const struct curl_sockaddr *address) {
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd < 0)
        return -errno;
    if (add(client, fd, true))
        return fd;
    close(fd);
    return -ENOMEM;
}

int lp_socket_close(void *data, curl_socket_t fd) {
    forget(find(data, fd));
    return close(fd);
}

void lp_sockets_forget(lp_client *client) {
    for (int fd = 0; fd < client->socket_capacity; fd++)
        forget(client->sockets[fd]);
    free(client->sockets);
}
