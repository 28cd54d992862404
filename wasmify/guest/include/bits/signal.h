/* What <signal.h> expects of a processor. Only raise() delivers a signal to a guest. */
#include_next <bits/signal.h>

#ifndef WASMIFY_BITS_SIGNAL_H
#define WASMIFY_BITS_SIGNAL_H

#define SA_NOCLDSTOP 1
#define SA_NOCLDWAIT 2
#define SA_SIGINFO 4
#define SA_ONSTACK 0x08000000
#define SA_RESTART 0x10000000
#define SA_NODEFER 0x40000000
#define SA_RESETHAND 0x80000000
#define MINSIGSTKSZ 2048
#define SIGSTKSZ 8192

#ifdef SIG_BLOCK
struct sigaltstack {
    void *ss_sp;
    int ss_flags;
    size_t ss_size;
};

typedef struct {
    long __unused;
} mcontext_t;

typedef struct __ucontext {
    struct __ucontext *uc_link;
    stack_t uc_stack;
    mcontext_t uc_mcontext;
    sigset_t uc_sigmask;
} ucontext_t;
#endif
#endif
