/* The start of the generated C. */

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The hash of what printf prints. */
uint64_t hash_printed(const char *format, ...) {
    char text[256];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    uint64_t hash = 0;
    for (const char *at = text; *at; at++) hash = hash * 131 + *at;
    return hash;
}

/* The hash of arguments whose types `kinds` names. */
uint64_t hash_arguments(const char *kinds, ...) {
    va_list args;
    va_start(args, kinds);
    uint64_t hash = 0;
    for (; *kinds; kinds++) {
        hash *= 0x100000001b3;
        switch (*kinds) {
        case 'i': hash += va_arg(args, int); break;
        case 'u': hash += va_arg(args, unsigned); break;
        case 'l': hash += va_arg(args, long); break;
        case 'L': hash += va_arg(args, unsigned long); break;
        case 't': hash += va_arg(args, ptrdiff_t); break;
        case 'z': hash += va_arg(args, size_t); break;
        case 'q': hash += va_arg(args, long long); break;
        case 'd': hash += (long long)va_arg(args, double); break;
        case 'p': hash += (uintptr_t)va_arg(args, void *); break;
        }
    }
    va_end(args);
    return hash;
}
