#include <stdio.h>
#include <stdlib.h>

/* The caller's text is the format. */
int log_line(char *out, size_t size, const char *text, size_t id) {
    return snprintf(out, size, text, id);
}

/* Frees what it was only lent. */
void consume(char *data) {
    free(data);
}

/* Trusts the length. */
int copy_name(const char *name, size_t len) {
    char local[16];
    volatile char *to = local;
    for (size_t at = 0; at < len; at++) {
        to[at] = name[at];
    }
    return to[0];
}
