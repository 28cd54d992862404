/* Copying, filling and comparing memory with SIMD.
 *
 * memory.copy and memory.fill leave the guest, which only pays off for a long block. No function
 * here touches a byte outside its arguments' ranges, except strlen, which stays within an aligned
 * vector and so within the memory. They are weak, so that a library's own definitions win. */
#include <stddef.h>
#include <stdint.h>
#include <wasm_simd128.h>

#define WEAK __attribute__((weak))
#define INLINE static inline __attribute__((always_inline))

enum { LONG = 256 };

typedef uint32_t any32 __attribute__((aligned(1), may_alias));
typedef uint64_t any64 __attribute__((aligned(1), may_alias));

/* Moves the first and the last `type` of a block, which cover it when it is up to twice as long. */
#define MOVE_ENDS(type)                                                                            \
    do {                                                                                           \
        type first = *(const type *)from, last = *(const type *)(from + n - sizeof(type));         \
        *(type *)to = first;                                                                       \
        *(type *)(to + n - sizeof(type)) = last;                                                   \
    } while (0)

/* Up to 32 bytes. Every load precedes every store, so the blocks may overlap. */
INLINE void move_short(char *to, const char *from, size_t n) {
    if (n >= 16) {
        v128_t first = wasm_v128_load(from), last = wasm_v128_load(from + n - 16);
        wasm_v128_store(to, first);
        wasm_v128_store(to + n - 16, last);
    } else if (n >= 8) {
        MOVE_ENDS(any64);
    } else if (n >= 4) {
        MOVE_ENDS(any32);
    } else if (n > 0) {
        char first = from[0], middle = from[n / 2], last = from[n - 1];
        to[0] = first, to[n / 2] = middle, to[n - 1] = last;
    }
}

/* More than 32 bytes, from the front, so `to` may overlap `from` if it lies before it. */
INLINE void move_forward(char *to, const char *from, size_t n) {
    v128_t tail0 = wasm_v128_load(from + n - 32), tail1 = wasm_v128_load(from + n - 16);
#pragma clang loop unroll(disable)
    for (size_t at = 0; at < n - 32; at += 32) {
        v128_t a = wasm_v128_load(from + at), b = wasm_v128_load(from + at + 16);
        wasm_v128_store(to + at, a);
        wasm_v128_store(to + at + 16, b);
    }
    wasm_v128_store(to + n - 32, tail0);
    wasm_v128_store(to + n - 16, tail1);
}

/* A function of its own, so that the short paths save no registers for the call into the host. */
__attribute__((noinline)) static void *move_long(void *to, const void *from, size_t n) {
    return __builtin_memmove(to, from, n);
}

__attribute__((noinline)) static void *fill_long(void *to, int byte, size_t n) {
    return __builtin_memset(to, byte, n);
}

WEAK void *memcpy(void *to, const void *from, size_t n) {
    if (n <= 32) move_short(to, from, n);
    else if (n <= LONG) move_forward(to, from, n);
    else return move_long(to, from, n);
    return to;
}

WEAK void *memmove(void *to, const void *from, size_t n) {
    if (n <= 32) move_short(to, from, n);
    else if (n <= LONG && (uintptr_t)to - (uintptr_t)from >= n) move_forward(to, from, n);
    else return move_long(to, from, n);
    return to;
}

WEAK void *memset(void *block, int byte, size_t n) {
    char *to = block;
    uint64_t word = (unsigned char)byte * 0x0101010101010101ull;
    if (n > LONG) return fill_long(block, byte, n);
    if (n >= 16) {
        v128_t vector = wasm_u64x2_splat(word);
#pragma clang loop unroll(disable)
        for (size_t at = 0; at < n - 16; at += 16) wasm_v128_store(to + at, vector);
        wasm_v128_store(to + n - 16, vector);
    } else if (n >= 8) {
        *(any64 *)to = *(any64 *)(to + n - 8) = word;
    } else if (n >= 4) {
        *(any32 *)to = *(any32 *)(to + n - 4) = (uint32_t)word;
    } else if (n > 0) {
        to[0] = to[n / 2] = to[n - 1] = (char)byte;
    }
    return block;
}

WEAK int memcmp(const void *left, const void *right, size_t n) {
    const unsigned char *a = left, *b = right;
    size_t at = 0;
    for (; n - at >= 16; at += 16) {
        v128_t differ = wasm_i8x16_ne(wasm_v128_load(a + at), wasm_v128_load(b + at));
        uint32_t lanes = wasm_i8x16_bitmask(differ);
        if (lanes) {
            at += __builtin_ctz(lanes);
            return a[at] - b[at];
        }
    }
    for (; at < n; at++)
        if (a[at] != b[at]) return a[at] - b[at];
    return 0;
}

WEAK size_t strlen(const char *text) {
    uintptr_t start = (uintptr_t)text, at = start & ~(uintptr_t)15;
    uint32_t wanted = 0xffffu << (start - at);
    for (;; at += 16, wanted = 0xffff) {
        v128_t zero = wasm_i8x16_eq(wasm_v128_load((const void *)at), wasm_i8x16_splat(0));
        uint32_t lanes = wasm_i8x16_bitmask(zero) & wanted;
        if (lanes) return at + __builtin_ctz(lanes) - start;
    }
}
