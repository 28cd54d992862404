#include <stdint.h>

/* Adds up one byte of each cache line of an object that is an array of bytes. */
uint32_t first_read(uint64_t handle, int lent);
