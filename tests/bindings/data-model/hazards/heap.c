#include <stdlib.h>
#include <string.h>

#include "hazards.h"

int heap_has(uint64_t bytes) {
    char *volatile block = malloc(bytes);
    if (!block) return 0;
    memset(block, 1, bytes);
    free(block);
    return 1;
}

void heap_fill(char *bytes, uint64_t len) { memset(bytes, 1, len); }
void heap_copy(char *to, const char *from, uint64_t len) { memcpy(to, from, len); }
