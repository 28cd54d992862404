#include <string.h>

#include "hazards.h"

static char text[] = "four";

static uintptr_t raised(uintptr_t value, uint32_t upper) { return value + ((uint64_t)upper << 32); }
static char *moved(char *from, uint32_t upper) { return (char *)raised((uintptr_t)from, upper); }
static int four(void) { return 4; }

char *lie_pointer(uint32_t upper) { return moved(text, upper); }
const char *lie_string(uint32_t upper) { return moved(text, upper); }
size_t lie_length(uint32_t upper) { return raised(4, upper); }
lie_answer lie_function(uint32_t upper) { return (lie_answer)raised((uintptr_t)four, upper); }

char **lie_stored_pointer(uint32_t upper) {
    static char *stored;
    stored = moved(text, upper);
    return &stored;
}

size_t lie_written(char *out, size_t room, uint32_t upper) {
    memcpy(out, text, room < 4 ? room : 4);
    return lie_length(upper);
}

void lie_written_in_place(char *out, size_t *room, uint32_t upper) {
    *room = lie_written(out, *room, upper);
}

/* The recipe takes the length from `in_length`. */
char *lie_buffer(uint32_t in_pointer, uint32_t in_length) {
    (void)in_length;
    return moved(strdup(text), in_pointer);
}

void lie_to_callback(void (*visit)(const char *bytes, size_t len), uint32_t in_pointer,
                     uint32_t in_length) {
    visit(moved(text, in_pointer), lie_length(in_length));
}
