/* Calls that libraries make in passing, with the answers that are true in a sandbox. Those that
 * cannot work, such as fork, stay undefined here, so that a configure check does not find them.
 * src/rewrite/needs.rs has how they fail. */
#include <errno.h>
#include <grp.h>
#include <malloc.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

/* The customary id of "nobody". */
enum { NOBODY = 65534 };

WEAK unsigned getuid(void) { return NOBODY; }
WEAK unsigned geteuid(void) { return NOBODY; }
WEAK unsigned getgid(void) { return NOBODY; }
WEAK unsigned getegid(void) { return NOBODY; }
WEAK int getgroups(int room, unsigned *groups) { return 0; }
WEAK int issetugid(void) { return 0; }
WEAK char *secure_getenv(const char *name) { return getenv(name); }

/* There is no list of users or of groups, so no entry is found. That is not an error. */
#define NO_ENTRY(name, key, type)                                                                  \
    WEAK type *name(key id) { return NULL; }                                                       \
    WEAK int name##_r(key id, type *entry, char *text, size_t room, type **found) {                \
        return *found = NULL, 0;                                                                   \
    }
NO_ENTRY(getpwuid, uid_t, struct passwd)
NO_ENTRY(getpwnam, const char *, struct passwd)
NO_ENTRY(getgrgid, gid_t, struct group)
NO_ENTRY(getgrnam, const char *, struct group)

WEAK struct passwd *getpwent(void) { return NULL; }
WEAK struct group *getgrent(void) { return NULL; }
WEAK void setpwent(void) {}
WEAK void endpwent(void) {}
WEAK void setgrent(void) {}
WEAK void endgrent(void) {}

WEAK int gethostname(char *name, size_t room) { return strncpy(name, "localhost", room), 0; }
WEAK const char *gai_strerror(int error) { return "A sandbox has no network"; }
WEAK const char *hstrerror(int error) { return gai_strerror(error); }
WEAK int *__h_errno_location(void) {
    static int error = NO_RECOVERY;
    return &error;
}

WEAK int getppid(void) { return 1; }
WEAK int getpgrp(void) { return 1; }
WEAK int getpgid(int process) { return 1; }
WEAK int getsid(int process) { return 1; }
WEAK int gettid(void) { return getpid(); }
WEAK int getdtablesize(void) { return 1024; }
WEAK unsigned long getauxval(unsigned long key) { return errno = ENOENT, 0; }

/* The limits of a sandbox are the host's to know. */
WEAK int getrlimit(int resource, struct rlimit *limit) {
    limit->rlim_cur = limit->rlim_max = resource == RLIMIT_NOFILE ? getdtablesize() : RLIM_INFINITY;
    return 0;
}

int libc_getrusage(int, struct rusage *) __asm__("getrusage");

int getrusage(int who, struct rusage *usage) {
    *usage = (struct rusage){0};
    return libc_getrusage(who, usage);
}

/* There is no system log to write to, and no backtrace to take. */
WEAK void openlog(const char *name, int options, int facility) {}
WEAK void syslog(int priority, const char *format, ...) {}
WEAK void vsyslog(int priority, const char *format, va_list args) {}
WEAK int setlogmask(int mask) { return 0xff; }
WEAK void closelog(void) {}
WEAK int backtrace(void **frames, int room) { return 0; }
WEAK char **backtrace_symbols(void *const *frames, int count) { return malloc(1); }
WEAK void backtrace_symbols_fd(void *const *frames, int count, int fd) {}

WEAK void *valloc(size_t size) { return aligned_alloc(1 << 16, size); }
WEAK void *memalign(size_t alignment, size_t size) { return aligned_alloc(alignment, size); }

/* A guest never forks, so the handlers never run. */
WEAK int pthread_atfork(void (*before)(void), void (*parent)(void), void (*child)(void)) {
    return 0;
}

/* A guest has one thread. */
WEAK void flockfile(FILE *file) {}
WEAK void funlockfile(FILE *file) {}
WEAK int ftrylockfile(FILE *file) { return 0; }

/* Its thread never ends, so the destructors of thread-local objects never run. */
WEAK int __cxa_thread_atexit(void (*destroy)(void *), void *object, void *module) { return 0; }

__attribute__((import_module("wasmify:guest/host"), import_name("abort"))) void wasmify_abort(void);

/* libc's own traps, which on Cranelift takes a signal that a crash reporter may have claimed. */
WEAK _Noreturn void abort(void) {
    wasmify_abort();
    __builtin_trap();
}
