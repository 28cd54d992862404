#include <stdint.h>

/* Takes the handle of a picture, and frees it. Gives the handle of its QOI file, or 0. */
uint64_t qoi_encode(uint64_t picture);
