/* Delays fsync while the file named by SLOW_FSYNC_ORDER holds "MILLISECONDS ONCE".
 * Nothing is ever flushed: the data is throw-away, and the real disk's moods stay out of it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pid_t server;
static const char *order_path;

__attribute__((constructor)) static void remember(void) {
    server = getpid();
    /* Copied, because the server writes its process title over the environment. */
    const char *path = getenv("SLOW_FSYNC_ORDER");
    order_path = path ? strdup(path) : NULL;
}

int fsync(int fd) {
    (void)fd;
    FILE *order = order_path ? fopen(order_path, "r") : NULL;
    if (!order) return 0;
    int milliseconds, once;
    int understood = fscanf(order, "%d %d", &milliseconds, &once) == 2;
    fclose(order);
    if (!understood || (once && getpid() != server)) return 0;
    if (once) unlink(order_path);
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0) {
    }
    return 0;
}

int fdatasync(int fd) { return fsync(fd); }
