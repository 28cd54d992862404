#ifdef __linux__
#include <endian.h>
#else
#error "add your system here"
#endif
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "habits.h"

#define CHECK(condition) if (!(condition)) return __LINE__

int is_little_endian(void) { return htobe16(1) == 256; }
int has_caller(void) { return __builtin_return_address(0) != NULL; }

int scratch_file(void) {
    char text[8] = {0};
    FILE *file = tmpfile();
    CHECK(file && fputs("kept", file) >= 0);
    CHECK(fseek(file, 100000, SEEK_SET) == 0 && fputc('!', file) == '!' && ftell(file) == 100001);
    rewind(file);
    CHECK(fread(text, 1, 6, file) == 6 && memcmp(text, "kept\0\0", 6) == 0);
    CHECK(fseek(file, -1, SEEK_END) == 0 && fgetc(file) == '!' && fgetc(file) == EOF);
    CHECK(fseek(file, -1, SEEK_SET) == -1 && errno == EINVAL);
    return fclose(file);
}

int absent_calls(void) {
    char name[] = "/tmp/spillXXXXXX";
    struct addrinfo *addresses;
    struct rlimit limit;
    int ends[2];
    CHECK(mkstemp(name) == -1 && errno == EACCES);
    CHECK(fork() == -1 && errno == ENOSYS);
    CHECK(wait(NULL) == -1 && errno == ECHILD);
    CHECK(popen("true", "r") == NULL && pipe(ends) == -1);
    CHECK(socket(AF_INET, SOCK_STREAM, 0) == -1 && errno == EACCES);
    CHECK(getaddrinfo("localhost", NULL, NULL, &addresses) == EAI_FAIL);
    CHECK(getpwuid(getuid()) == NULL && POLLPRI != POLLIN);
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur > 0);
    CHECK(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, 2, 0) == MAP_FAILED && errno == ENODEV);
    return 0;
}

static int received;
static void note(int number, siginfo_t *details, void *context) { received = details->si_signo; }

int signal_details(void) {
    struct sigaction action = {.sa_sigaction = note, .sa_flags = SA_SIGINFO}, old;
    CHECK(sigaddset(&action.sa_mask, SIGTERM) == 0 && sigismember(&action.sa_mask, SIGTERM) == 1);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && kill(getpid(), SIGUSR1) == 0);
    CHECK(received == SIGUSR1 && sigaction(SIGUSR1, NULL, &old) == 0 && old.sa_sigaction == note);
    return 0;
}
