/* Examples that call these are only compiled, so each needs no more than a definition. */
#include "squash.h"

int squash(const char *src, int src_len, char *dst, int dst_len, int level) { return -1; }
const char *squash_strerror(int code) { return "made up"; }
void set_handler(parser *parser, handler_fn handler) {}
void sort(int *items, size_t len, compare_fn compare) {}
uint64_t decode(const uint8_t *file, size_t len) { return 0; }
void sharpen(uint64_t picture) {}
