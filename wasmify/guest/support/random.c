/* libc's arc4random keeps a generator, which every instance of a snapshot would share. These keep
 * nothing. All three are here, so that the linker never takes libc's. */
#include <stdint.h>
#include <stdlib.h>
#include <wasi/api.h>

#define WEAK __attribute__((weak))

WEAK void arc4random_buf(void *buffer, size_t len) {
    if (__wasi_random_get(buffer, len) != 0) abort();
}

WEAK long getrandom(void *buffer, size_t len, unsigned flags) {
    arc4random_buf(buffer, len);
    return len;
}

WEAK uint32_t arc4random(void) {
    uint32_t value;
    arc4random_buf(&value, sizeof value);
    return value;
}

WEAK uint32_t arc4random_uniform(uint32_t bound) {
    if (bound < 2) return 0;
    /* The values below this would favour small results. */
    uint32_t least = -bound % bound, value;
    do value = arc4random(); while (value < least);
    return value % bound;
}
