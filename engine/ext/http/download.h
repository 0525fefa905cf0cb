/* A file that is written under a temporary name, and takes its own only when it is whole.
 * Functions return 0 or a negative errno. */
#ifndef LP_HTTP_DOWNLOAD_H
#define LP_HTTP_DOWNLOAD_H

#include <stddef.h>

typedef struct {
    char *path, *temporary; /* NULL unless open */
    int fd;
    size_t room; /* below RLIMIT_FSIZE, at which a write would kill the process */
} lp_download;

int lp_download_open(lp_download *download, const char *path);
int lp_download_write(lp_download *download, const char *bytes, size_t size);
/* Both close it. Discarding one that is not open is harmless. */
int lp_download_keep(lp_download *download);
void lp_download_discard(lp_download *download);

#endif
