/* The functions that the manual makes up. */
#include <stddef.h>
#include <stdint.h>

// MANUAL docs/recipes.md c 1
const char *squash_strerror(int code);

typedef struct parser parser;
typedef void (*handler_fn)(void *data, const char *text);
typedef int (*compare_fn)(const int *a, const int *b);
void set_handler(parser *parser, handler_fn handler);
void sort(int *items, size_t len, compare_fn compare);

uint64_t decode(const uint8_t *file, size_t len);
void sharpen(uint64_t picture);
