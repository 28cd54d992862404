/* The functions of include/signal.h. They are weak, so that a library's own stand-ins win. */
#include <signal.h>

#define WEAK __attribute__((weak))

WEAK int sigemptyset(sigset_t *set) { return *set = 0; }
WEAK int sigfillset(sigset_t *set) { return *set = 0; }
WEAK int sigaddset(sigset_t *set, int number) { return 0; }
WEAK int sigdelset(sigset_t *set, int number) { return 0; }

WEAK int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    return old ? sigemptyset(old) : 0;
}

WEAK int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    return sigprocmask(how, set, old);
}

WEAK int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    void (*handler)(int) = signal(number, action ? action->sa_handler : SIG_DFL);
    if (handler == SIG_ERR) return -1;
    if (!action) signal(number, handler);
    if (old) *old = (struct sigaction){.sa_handler = handler};
    return 0;
}
