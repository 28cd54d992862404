/* Temporary files. tmpfile() keeps its bytes in the guest's memory. A file with a name can only be
 * made in a folder that the host has granted. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define WEAK __attribute__((weak))

struct contents {
    char *bytes;
    size_t size, room, position;
};

static ssize_t read_contents(void *cookie, char *into, size_t len) {
    struct contents *file = cookie;
    if (file->position >= file->size) return 0;
    if (len > file->size - file->position) len = file->size - file->position;
    memcpy(into, file->bytes + file->position, len);
    file->position += len;
    return len;
}

static ssize_t write_contents(void *cookie, const char *from, size_t len) {
    struct contents *file = cookie;
    size_t end = file->position + len;
    if (len == 0) return 0;
    if (end > file->room) {
        char *larger = realloc(file->bytes, end + end / 2);
        if (!larger) return errno = ENOSPC, -1;
        file->bytes = larger;
        file->room = end + end / 2;
    }
    if (file->position > file->size)
        memset(file->bytes + file->size, 0, file->position - file->size);
    memcpy(file->bytes + file->position, from, len);
    file->position = end;
    if (end > file->size) file->size = end;
    return len;
}

static int seek_contents(void *cookie, off_t *offset, int whence) {
    struct contents *file = cookie;
    off_t base = whence == SEEK_CUR ? file->position : whence == SEEK_END ? file->size : 0, target;
    if (__builtin_add_overflow(base, *offset, &target) || target < 0) return errno = EINVAL, -1;
    file->position = *offset = target;
    return 0;
}

static int close_contents(void *cookie) {
    free(((struct contents *)cookie)->bytes);
    free(cookie);
    return 0;
}

WEAK FILE *tmpfile(void) {
    cookie_io_functions_t functions = {read_contents, write_contents, seek_contents, close_contents};
    struct contents *contents = calloc(1, sizeof *contents);
    FILE *file = contents ? fopencookie(contents, "w+", functions) : NULL;
    if (!file) free(contents);
    return file;
}

/* Puts random letters in the place of the six X that come before a suffix. */
static int fill_in(char *name, int suffix) {
    size_t len = strlen(name);
    if (suffix < 0 || len < 6 + (size_t)suffix || memcmp(name + len - suffix - 6, "XXXXXX", 6))
        return errno = EINVAL, -1;
    for (char *at = name + len - suffix - 6; at < name + len - suffix; at++)
        *at = (arc4random_uniform(2) ? 'a' : 'A') + arc4random_uniform(26);
    return 0;
}

WEAK int mkostemps(char *name, int suffix, int flags) {
    return fill_in(name, suffix) ? -1 : open(name, flags | O_RDWR | O_CREAT | O_EXCL, 0600);
}

WEAK int mkstemps(char *name, int suffix) { return mkostemps(name, suffix, 0); }
WEAK int mkostemp(char *name, int flags) { return mkostemps(name, 0, flags); }
WEAK int mkstemp(char *name) { return mkostemps(name, 0, 0); }
WEAK char *mkdtemp(char *name) { return fill_in(name, 0) || mkdir(name, 0700) ? NULL : name; }

WEAK char *mktemp(char *name) {
    if (fill_in(name, 0)) *name = 0;
    return name;
}

/* There is no folder in which these could find a name. */
WEAK char *tmpnam(char *name) { return NULL; }
WEAK char *tempnam(const char *folder, const char *prefix) { return errno = ENOENT, NULL; }
