#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Trusts a length that is larger than its buffer. */
void heap_overflow(int len) {
    char *name = malloc(16);
    memset(name, 'A', len);
    free(name);
}

/* Calls through an object after its memory has gone to someone else. */
struct session { char name[24]; void (*close)(void); };
static void close_session(void) {}

void use_after_free(void) {
    struct session *session = malloc(sizeof *session);
    session->close = close_session;
    free(session);
    memset(malloc(sizeof *session), 'A', sizeof *session);
    session->close();
}

/* Writes wherever its input says. */
void wild_write(uint64_t address) {
    memcpy((char *)(uintptr_t)address, "HACKED", 6);
}

/* Overruns a local array, and with it the return address. */
void stack_smash(int len) {
    char line[16];
    memset(line, 'A', len);
}

void endless_loop(void) {
    for (;;) {}
}

void endless_allocation(void) {
    for (;;) memset(malloc(1 << 20), 'A', 1 << 20);
}

int add(int a, int b) {
    return a + b;
}
