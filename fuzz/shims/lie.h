#include <stddef.h>

/* Each six bytes of the script, up to a zero, set or nudge the result or one word of `answer`. */
static size_t lie(const unsigned char *script, size_t len, void *answer, size_t size, size_t result) {
    for (const unsigned char *end = script + len; end - script >= 6 && *script; script += 6) {
        size_t *word = script[0] & 1 ? &result : (size_t *)answer + script[1] % (size / 4), value;
        __builtin_memcpy(&value, script + 2, 4);
        *word = script[0] & 2 ? value : *word + (signed char)value;
    }
    return result;
}
