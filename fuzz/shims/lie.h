#pragma once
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

/* A library with several places to lie keeps a script. Each step of it starts with the number of a place. */
__attribute__((weak)) unsigned char kept_script[7 * 12];
__attribute__((weak)) size_t kept_len;

/* Takes the script from the letters after a `lie:` near the start of a text. Each is half a byte. */
static void keep_script(const void *text, size_t len) {
    const unsigned char *at = text, *end = at + len;
    for (int skipped = 0; end - at >= 4 && __builtin_memcmp(at, "lie:", 4); at++)
        if (++skipped == 32) return;
    if (end - at < 4) return;
    for (at += 4, kept_len = 0; end - at >= 2 && at[0] >= 'a' && at[0] <= 'p' && kept_len < sizeof kept_script; at += 2)
        kept_script[kept_len++] = (at[0] - 'a') << 4 | (at[1] - 'a');
}

static size_t lie_at(int place, void *answer, size_t size, size_t result) {
    for (size_t step = 0; step + 7 <= kept_len && answer && size >= 4; step += 7)
        if (kept_script[step] == place) result = lie(kept_script + step + 1, 6, answer, size, result);
    return result;
}
#define LIE_ABOUT(place, pointer) lie_at(place, (void *)(pointer), sizeof *(pointer), 0)
