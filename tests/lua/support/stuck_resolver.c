/* Preloaded into a test's process: every name lookup says that it has begun, and never ends. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct addrinfo;

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    (void)name, (void)service, (void)hints, (void)found;
    FILE *marker = fopen(getenv("LOOKUP_MARKER"), "w");
    if (marker)
        fclose(marker);
    for (;;)
        pause();
}
