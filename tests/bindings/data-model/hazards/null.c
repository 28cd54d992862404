#include <string.h>

#include "hazards.h"

typedef char vector __attribute__((vector_size(16), aligned(1)));

/* It has external linkage, so that no copy into it is dropped. */
char null_scratch[64 << 10];

long null_use_at(null_use use, char *base, long offset, size_t len) {
    char *at = (char *)((uintptr_t)base + offset);
    switch (use) {
    case NULL_READ_BYTE: return *at;
    case NULL_READ_LONG: return *(long *)at;
    case NULL_READ_DOUBLE: return *(double *)at > 0;
    case NULL_READ_VECTOR: *(vector *)null_scratch = *(vector *)at * 3; break;
    case NULL_WRITE_BYTE: *at = 1; break;
    case NULL_WRITE_LONG: *(long *)at = 1; break;
    case NULL_WRITE_VECTOR: *(vector *)at = *(vector *)null_scratch * 3; break;
    case NULL_COPY_FROM: memcpy(null_scratch, at, len); break;
    case NULL_COPY_TO: memcpy(at, null_scratch, len); break;
    case NULL_MOVE_FROM: memmove(null_scratch, at, len); break;
    case NULL_MOVE_TO: memmove(at, null_scratch, len); break;
    case NULL_FILL: memset(at, 1, len); break;
    case NULL_COMPARE: return memcmp(at, null_scratch, len);
    case NULL_STRLEN: return strlen(at);
    case NULL_STRCPY: strcpy(null_scratch, at); break;
    case NULL_USES: break;
    }
    return 0;
}

long null_near_field(ledger *it) { return it->balance; }
long null_far_field(ledger *it) { return it->checksum; }
void null_set_far_field(ledger *it) { it->checksum = 1; }
long null_element(const long *array, size_t index) { return array[index]; }
int null_literal(void) { return *(volatile int *)0; }
int null_call(int (*function)(void)) { return function(); }
