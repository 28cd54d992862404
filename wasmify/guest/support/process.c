/* Calls that libraries make in passing, with the answers that are true in a sandbox. Those that
 * do real work, such as fork and socket, stay undefined so that the build can name them. */
#include <errno.h>
#include <stdio.h>

#define WEAK __attribute__((weak))

/* The customary id of "nobody". */
enum { NOBODY = 65534 };

WEAK unsigned getuid(void) { return NOBODY; }
WEAK unsigned geteuid(void) { return NOBODY; }
WEAK unsigned getgid(void) { return NOBODY; }
WEAK unsigned getegid(void) { return NOBODY; }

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

WEAK FILE *tmpfile(void) {
    errno = EACCES;
    return NULL;
}

WEAK char *tmpnam(char *name) { return NULL; }
