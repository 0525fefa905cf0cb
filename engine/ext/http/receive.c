/* Takes a response from libcurl, within bounds. Returning less than it gave ends the transfer. */
#include "transfer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_HEAD_BYTES = 256 << 10, MOST_HEAD_LINES = 1000, SMALLEST_BUFFER = 1024 };

static size_t fail(lp_transfer *transfer, lp_fault fault) {
    transfer->now.fault = fault;
    return 0;
}

static size_t append(lp_transfer *transfer, lp_buffer *buffer, const char *bytes, size_t size) {
    if (size == 0)
        return 0;
    if (size > buffer->capacity - buffer->size) {
        size_t capacity = buffer->capacity + buffer->size + size + SMALLEST_BUFFER;
        char *larger = realloc(buffer->bytes, capacity);
        if (!larger)
            return fail(transfer, LP_NO_MEMORY);
        buffer->bytes = larger;
        buffer->capacity = capacity;
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return size;
}

static bool is_blank(char character) {
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

/* Keeps the last response's fields, one a line, each ending in a bare LF. */
size_t lp_receive_header(char *line, size_t one, size_t size, void *data) {
    (void)one;
    lp_transfer *transfer = data;
    lp_buffer *head = &transfer->head;
    if (++transfer->now.head_lines > MOST_HEAD_LINES || head->size + size > MOST_HEAD_BYTES)
        return fail(transfer, LP_HEAD_TOO_LARGE);
    if (size > strlen("HTTP/") && memcmp(line, "HTTP/", strlen("HTTP/")) == 0) {
        head->size = 0; /* what came before belongs to an interim response */
        transfer->now.head_ended = false;
        return size;
    }
    size_t length = size;
    while (length > 0 && is_blank(line[length - 1]))
        length--;
    if (length == 0) {
        transfer->now.head_ended = true;
        return size;
    }
    if (is_blank(line[0]) && head->size > 0)
        head->size--; /* a folded line continues the one before */
    return append(transfer, head, line, length) && append(transfer, head, "\n", 1) ? size : 0;
}

long lp_transfer_status(const lp_transfer *transfer) {
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

bool lp_transfer_downloads(const lp_transfer *transfer) {
    return transfer->output.temporary && lp_transfer_status(transfer) / 100 == 2;
}

static int write_output(lp_transfer *transfer, const char *bytes, size_t size) {
    if (transfer->now.body_size > transfer->now.max_output)
        return -EFBIG;
    for (size_t done = 0; done < size;) {
        ssize_t count = write(transfer->output.fd, bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return -errno;
        done += count < 0 ? 0 : (size_t)count;
    }
    return 0;
}

/* Counts here, after decompression: libcurl's own limit sees only the declared length. */
size_t lp_receive_body(char *bytes, size_t one, size_t size, void *data) {
    (void)one;
    lp_transfer *transfer = data;
    if (size > transfer->now.max_body - transfer->now.body_size)
        return fail(transfer, LP_BODY_TOO_LARGE);
    transfer->now.body_size += size;
    if (!lp_transfer_downloads(transfer))
        return append(transfer, &transfer->body, bytes, size);
    transfer->now.error = write_output(transfer, bytes, size);
    return transfer->now.error ? fail(transfer, LP_OUTPUT_FAILED) : size;
}
