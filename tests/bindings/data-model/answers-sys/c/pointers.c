#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

typedef void *(*pointer_fn)(void *);

void *pointers_from_bits(uint64_t bits) { return (void *)(uintptr_t)bits; }
uint64_t pointers_to_bits(void *pointer) { return (uintptr_t)pointer; }
uint64_t pointers_stored_bits(void *const *pointer) { return (uintptr_t)*pointer; }

/* The bits of the pointer that follows `skipped` ints. */
uint64_t pointers_variadic_bits(int skipped, ...) {
    va_list args;
    va_start(args, skipped);
    while (skipped--) va_arg(args, int);
    void *pointer = va_arg(args, void *);
    va_end(args);
    return (uintptr_t)pointer;
}

uint64_t pointers_call(pointer_fn function, uint64_t bits) {
    return (uintptr_t)function(pointers_from_bits(bits));
}

/* As MAP_FAILED and SQLITE_TRANSIENT are defined. */
void *pointers_failed(void) { return (void *)-1; }
bool pointers_is_failed(void *pointer) { return pointer == (void *)-1; }
bool pointers_is_transient(pointer_fn destructor) { return destructor == (pointer_fn)-1; }
