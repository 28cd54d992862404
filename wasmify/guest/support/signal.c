/* Sets of signals, and sigaction. They are weak, so that a library's own stand-ins win. Only the
 * guest itself can send it a signal, and blocking one does nothing. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

static int is_signal(int number) { return number > 0 && number < _NSIG ? 1 : (errno = EINVAL, 0); }
static sigset_t bit(int number) { return (sigset_t)1 << (number - 1); }

WEAK int sigemptyset(sigset_t *set) { return *set = 0; }
WEAK int sigfillset(sigset_t *set) { return *set = ~(sigset_t)0, 0; }
WEAK int sigaddset(sigset_t *set, int n) { return is_signal(n) ? *set |= bit(n), 0 : -1; }
WEAK int sigdelset(sigset_t *set, int n) { return is_signal(n) ? *set &= ~bit(n), 0 : -1; }
WEAK int sigismember(const sigset_t *set, int n) { return is_signal(n) ? !!(*set & bit(n)) : -1; }
WEAK int sigpending(sigset_t *set) { return sigemptyset(set); }

WEAK int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    return old ? sigemptyset(old) : 0;
}

WEAK int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    return sigprocmask(how, set, old);
}

static struct sigaction actions[_NSIG];

static void deliver_with_details(int number) {
    siginfo_t details = {.si_signo = number, .si_code = SI_USER};
    actions[number].sa_sigaction(number, &details, &(ucontext_t){0});
}

WEAK int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    void (*handler)(int) = signal(number, SIG_DFL);
    if (handler == SIG_ERR) return -1;
    struct sigaction before = actions[number];
    if (handler != deliver_with_details) before.sa_handler = handler;
    if (action) {
        actions[number] = *action;
        handler = action->sa_handler;
        if (action->sa_flags & SA_SIGINFO && handler != SIG_DFL && handler != SIG_IGN)
            handler = deliver_with_details;
    }
    signal(number, handler);
    if (old) *old = before;
    return 0;
}

WEAK int kill(pid_t process, int number) {
    if (process != getpid() && process != 0) return errno = ESRCH, -1;
    return number ? raise(number) : 0;
}

WEAK int __libc_current_sigrtmin(void) { return 34; }
WEAK int __libc_current_sigrtmax(void) { return _NSIG - 1; }
