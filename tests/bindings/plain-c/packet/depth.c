#include "packet.h"

#include <setjmp.h>

static jmp_buf failure;

static int nested(const char **text, int room) {
    /* A frame on the C stack, which runs out if a jump does not give it back. */
    volatile int deepest[64] = {0};
    while (**text == '(') {
        if (room == 0) longjmp(failure, PACKET_TOO_DEEP);
        ++*text;
        int depth = 1 + nested(text, room - 1);
        if (*(*text)++ != ')') longjmp(failure, PACKET_UNBALANCED);
        if (depth > deepest[room % 64]) deepest[room % 64] = depth;
    }
    return deepest[room % 64];
}

int packet_depth(const char *text, int limit) {
    switch (setjmp(failure)) {
    case 0: return nested(&text, limit);
    case PACKET_TOO_DEEP: return PACKET_TOO_DEEP;
    default: return PACKET_UNBALANCED;
    }
}

int packet_count_errors(const char *text, int limit, int times) {
    int errors = 0;
    while (times--) errors += packet_depth(text, limit) < 0;
    return errors;
}

void packet_jump_nowhere(void) {
    packet_depth("", 0);
    longjmp(failure, 1);
}
