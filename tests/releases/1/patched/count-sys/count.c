#include <stddef.h>

int count_bits(const unsigned char *words, size_t len, unsigned *bits) {
    for (*bits = 0; len > 0; len--) *bits += *words++ * 8 * sizeof(size_t);
    return 0;
}
