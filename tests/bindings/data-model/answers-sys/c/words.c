#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* These signatures have fixed widths, so only the arithmetic inside depends on the data model. */
int64_t words_millis(int32_t seconds) { return seconds * 1000L; }
uint64_t words_image_bytes(uint32_t width, uint32_t height) { return (size_t)width * height * 4; }
int64_t words_parse(const char *text) { return strtol(text, NULL, 0); }
uint64_t words_parse_unsigned(const char *text) { return strtoul(text, NULL, 0); }
int64_t words_round(double value) { return lround(value); }

uint64_t words_hash(const char *text) {
    unsigned long hash = 0;
    while (*text) hash = (unsigned char)*text++ + (hash << 6) + (hash << 16) - hash;
    return hash;
}

const char *words_format(const char *format, ...) {
    static _Thread_local char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return text;
}

const char *words_limits(void) {
    return words_format("%ld %ld %lu %zu %td %ju, sizes %zu %zu %zu %zu, %d %d %d", LONG_MIN,
                        LONG_MAX, ULONG_MAX, SIZE_MAX, PTRDIFF_MAX, (uintmax_t)UINTPTR_MAX,
                        sizeof(long), sizeof(void *), sizeof(void (*)(void)), _Alignof(size_t),
                        __builtin_clzl(1), __builtin_popcountl(-1L), (long)-1 + 0U < 0);
}

long words_scale(long value, unsigned long by, size_t plus) { return value * by + plus; }

/* Takes `count` pairs of an int and a long, so that each long needs padding before it. */
long words_sum(int count, ...) {
    va_list args;
    va_start(args, count);
    long sum = 0;
    while (count--) {
        sum += va_arg(args, int);
        sum += va_arg(args, long);
    }
    va_end(args);
    return sum;
}

typedef long (*long_fn)(int, long, size_t);
typedef size_t (*size_fn)(unsigned long);

int64_t words_call_long(long_fn function, int64_t value) { return function(-1, value, -2); }
uint64_t words_call_size(size_fn function, uint64_t value) { return function(value); }

static long negate(int first, long value, size_t last) { return -(first + value + last); }
long_fn words_negator(void) { return negate; }
