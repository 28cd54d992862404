#include <stddef.h>
#include <stdint.h>

/* Each six bytes of the script, up to a zero, set or nudge 32 bits of the result or of `answer`.
 * Those are an `int`, or either half of a pointer or a size. */
static size_t lie(const unsigned char *script, size_t len, void *answer, size_t size, size_t result) {
    typedef uint32_t __attribute__((may_alias)) half;
    for (const unsigned char *end = script + len; end - script >= 6 && *script; script += 6) {
        half *bits = script[0] & 1 ? (half *)&result + script[1] % 2 : (half *)answer + script[1] % (size / 4);
        uint32_t value;
        __builtin_memcpy(&value, script + 2, 4);
        *bits = script[0] & 2 ? value : *bits + (signed char)value;
    }
    return result;
}
