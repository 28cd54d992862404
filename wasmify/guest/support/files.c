/* Corrects what wasi-libc says and does about files. The linker sends the calls of each function
 * here, and `__real_` names libc's own. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

int __real_fstat(int, struct stat *);
int __real___wasilibc_nocwd_fstatat(int, const char *, struct stat *, int);
void *__real_mmap(void *, size_t, int, int, int, off_t);

/* WASI has no owners and no permissions, and libraries refuse a file that is not theirs to read. */
static int complete(int result, struct stat *status) {
    if (result != 0) return result;
    status->st_uid = geteuid();
    status->st_gid = getegid();
    status->st_mode |= S_ISDIR(status->st_mode) ? 0755 : 0644;
    status->st_blksize = 4096;
    status->st_blocks = (status->st_size + 511) / 512;
    return 0;
}

int __wrap_fstat(int fd, struct stat *status) { return complete(__real_fstat(fd, status), status); }

int __wrap___wasilibc_nocwd_fstatat(int folder, const char *path, struct stat *status, int flags) {
    return complete(__real___wasilibc_nocwd_fstatat(folder, path, status, flags), status);
}

/* A mapping is a copy, so what is written to it would never reach the file. */
void *__wrap_mmap(void *at, size_t len, int access, int flags, int fd, off_t offset) {
    if (flags & MAP_SHARED && access & PROT_WRITE && !(flags & MAP_ANON))
        return errno = ENODEV, MAP_FAILED;
    return __real_mmap(at, len, access, flags & ~MAP_NORESERVE, fd, offset);
}

/* All of a guest's memory is always there, so these have nothing to do. */
WEAK int posix_madvise(void *start, size_t len, int advice) { return 0; }
WEAK int msync(void *start, size_t len, int flags) { return 0; }

WEAK mode_t umask(mode_t mask) {
    static mode_t current = 022;
    mode_t old = current;
    current = mask & 0777;
    return old;
}
