#include "download.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

static void forget_names(lp_download *download) {
    free(download->path);
    free(download->temporary);
    download->path = download->temporary = NULL;
}

/* In the same folder, since a rename cannot cross file systems. Not by mkstemp, which ignores the umask. */
static int create_temporary(lp_download *download) {
    uint64_t noise;
    int code = uv_random(NULL, NULL, &noise, sizeof noise, 0, NULL);
    if (code != 0)
        return code;
    const char *slash = strrchr(download->path, '/');
    int folder_length = slash ? (int)(slash + 1 - download->path) : 0;
    char *name;
    if (asprintf(&name, "%.*s.luapool-%016" PRIx64 ".part", folder_length, download->path, noise) < 0)
        return -ENOMEM;
    download->temporary = name;
    download->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return download->fd < 0 ? -errno : 0;
}

int lp_download_open(lp_download *download, const char *path) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT)
        return -errno;
    if (exists && !S_ISREG(old.st_mode)) /* the rename would replace a device or a pipe */
        return S_ISDIR(old.st_mode) ? -EISDIR : -ENOTSUP;
    struct rlimit limit;
    download->room = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? (size_t)limit.rlim_cur : SIZE_MAX;
    download->path = exists ? realpath(path, NULL) : strdup(path);
    int code = download->path ? create_temporary(download) : -errno;
    if (code != 0)
        forget_names(download);
    else if (exists)
        fchmod(download->fd, old.st_mode & 0777);
    return code;
}

int lp_download_write(lp_download *download, const char *bytes, size_t size) {
    if (size > download->room)
        return -EFBIG;
    download->room -= size;
    for (size_t done = 0; done < size;) {
        ssize_t count = write(download->fd, bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return -errno;
        done += count < 0 ? 0 : (size_t)count;
    }
    return 0;
}

int lp_download_keep(lp_download *download) {
    int code = close(download->fd) == 0 && rename(download->temporary, download->path) == 0 ? 0 : -errno;
    if (code != 0)
        unlink(download->temporary);
    forget_names(download);
    return code;
}

void lp_download_discard(lp_download *download) {
    if (!download->temporary)
        return;
    close(download->fd);
    unlink(download->temporary);
    forget_names(download);
}
