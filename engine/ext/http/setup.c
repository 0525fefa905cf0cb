/* Turns a request into libcurl's options, whose own defaults are unsafe in several ways. */
#include "transfer.h"

#include <string.h>
#include <strings.h>

/* Sets an option of `easy`, and keeps the first failure in `result`. */
#define SET(option, value) (result = result ? result : curl_easy_setopt(easy, CURLOPT_##option, value))

static curl_socket_t open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address) {
    (void)purpose;
    lp_transfer *transfer = data;
    int fd = lp_socket_open(transfer->client, address);
    transfer->now.error = fd < 0 ? fd : 0; /* libcurl would only say that it could not connect */
    return fd < 0 ? CURL_SOCKET_BAD : fd;
}

static CURLcode set_defaults(lp_transfer *transfer) {
    CURL *easy = transfer->easy;
    CURLcode result = CURLE_OK;
    SET(PRIVATE, transfer);
    SET(ERRORBUFFER, transfer->explanation);
    SET(HEADERFUNCTION, lp_receive_header);
    SET(HEADERDATA, transfer);
    SET(WRITEFUNCTION, lp_receive_body);
    SET(WRITEDATA, transfer);
    SET(OPENSOCKETFUNCTION, open_socket);
    SET(OPENSOCKETDATA, transfer);
    SET(CLOSESOCKETFUNCTION, lp_socket_close);
    SET(CLOSESOCKETDATA, transfer->client); /* a connection outlives its transfer */

    SET(NOSIGNAL, 1L);
    SET(QUICK_EXIT, 1L); /* or aborting a transfer would wait for its name lookup */
    SET(PROTOCOLS_STR, "http,https");
    SET(SUPPRESS_CONNECT_HEADERS, 1L);
    SET(NOPROXY, transfer->client->no_proxy);
    SET(ACCEPT_ENCODING, "");
    SET(USERAGENT, "luapool/" LUAPOOL_VERSION);
    /* With a folder of certificates beside the bundle, each new connection parses the bundle again. */
    if (curl_version_info(CURLVERSION_NOW)->cainfo)
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    return result;
}

static CURLcode set_method(CURL *easy, const lp_request *request) {
    CURLcode result = CURLE_OK;
    if (request->body) {
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        SET(COPYPOSTFIELDS, request->body);
    }
    if (strcmp(request->method, "HEAD") == 0)
        SET(NOBODY, 1L);
    else if (strcmp(request->method, request->body ? "POST" : "GET") != 0)
        SET(CUSTOMREQUEST, request->method);
    return result;
}

CURLcode lp_transfer_configure(lp_transfer *transfer, const lp_request *request) {
    CURL *easy = transfer->easy;
    CURLcode result = transfer->has_defaults ? CURLE_OK : set_defaults(transfer);
    bool secure = strncasecmp(request->url, "https", strlen("https")) == 0;
    transfer->client->used_tls |= secure;
    SET(URL, request->url);
    SET(HTTPHEADER, request->headers);
    SET(PIPEWAIT, (long)secure); /* share one HTTP/2 connection rather than open many at once */

    bool plain_get = !request->body && strcmp(request->method, "GET") == 0;
    if (!plain_get && result == CURLE_OK)
        result = set_method(easy, request);
    if (request->ca_file) {
        SET(CAINFO, request->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (request->proxy) {
        SET(PROXY, request->proxy);
        SET(NOPROXY, "");
    }
    transfer->has_defaults = result == CURLE_OK && plain_get && !request->ca_file && !request->proxy;
    return result;
}
