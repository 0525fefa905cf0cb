/* Whether descriptors are left, for calls into libraries that misreport or abort when none are. */
#ifndef LP_SPARE_H
#define LP_SPARE_H

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { LP_MOST_SPARE = 4 };

/* Returns 0 if `count` more could be opened just now, and else the negative errno. */
static inline int lp_descriptors_check(int count) {
    int opened = 0, fds[LP_MOST_SPARE];
    while (opened < count && (fds[opened] = eventfd(0, EFD_CLOEXEC)) >= 0)
        opened++;
    int code = opened < count ? -errno : 0;
    while (opened > 0)
        close(fds[--opened]);
    return code;
}

#endif
