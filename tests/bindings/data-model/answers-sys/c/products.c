/* LLVM 22 compiles these two wrongly with wasm's wide arithmetic. */

#include <stdbool.h>
#include <stdint.h>

/* The high half of a product, rounded to the nearest. */
uint64_t products_rounded(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)(product >> 64) + ((uint64_t)product >> 63);
}

bool products_overflows(long a, long b) {
    long product;
    return __builtin_mul_overflow(a, b, &product);
}
