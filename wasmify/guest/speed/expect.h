/* Carries __builtin_expect into the module, which has no other trace of it. The unlikely path gets
 * a constant that is dropped at once, and the native back end takes that for a branch hint. */
#pragma clang system_header
#ifndef __ASSEMBLER__

static __inline__ __attribute__((always_inline)) void wasmify_unlikely(void) {
    __asm__ volatile("i32.const %0\n drop" : : "i"(WASMIFY_UNLIKELY));
}

#if defined(__cplusplus) && __cplusplus >= 201103L
#define WASMIFY_CONSTEXPR constexpr
#define WASMIFY_RUNNING !__builtin_is_constant_evaluated()
#else
#define WASMIFY_CONSTEXPR
#define WASMIFY_RUNNING 1
#endif

static __inline__ __attribute__((always_inline)) WASMIFY_CONSTEXPR long wasmify_expect(
    long value, long expected) {
    return WASMIFY_RUNNING && __builtin_expect(value != expected, 0) ? (wasmify_unlikely(), value)
                                                                     : value;
}

#define __builtin_expect(...) wasmify_expect(__VA_ARGS__)

#endif
