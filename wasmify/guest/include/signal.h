/* The signal masks and sigaction, which wasi-libc leaves out. Only raise() delivers a signal to a
 * guest, so blocking one does nothing. */
#include_next <signal.h>

#ifndef WASMIFY_SIGNAL_H
#define WASMIFY_SIGNAL_H

#include <__typedef_sigset_t.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SIG_BLOCK 0
#define SIG_UNBLOCK 1
#define SIG_SETMASK 2

#ifndef SA_RESTART
#define SA_RESTART 0x10000000
#endif

struct sigaction {
    void (*sa_handler)(int);
    sigset_t sa_mask;
    int sa_flags;
};

/* <sys/wait.h> does not compile without it. */
typedef struct {
    int si_signo, si_errno, si_code, si_pid, si_status;
    void *si_addr;
} siginfo_t;

int sigemptyset(sigset_t *);
int sigfillset(sigset_t *);
int sigaddset(sigset_t *, int);
int sigdelset(sigset_t *, int);
int sigprocmask(int, const sigset_t *, sigset_t *);
int pthread_sigmask(int, const sigset_t *, sigset_t *);
int sigaction(int, const struct sigaction *, struct sigaction *);

#ifdef __cplusplus
}
#endif
#endif
