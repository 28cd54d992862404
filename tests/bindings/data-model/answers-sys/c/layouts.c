#include <stddef.h>
#include <stdio.h>

struct extent {
    size_t width, height;
};

union payload {
    long number;
    void *pointer;
};

struct picture {
    char kind;
    const char *name;
    int depth;
    long strides[2];
    struct extent extent;
    union payload payload;
    unsigned short flags;
};

size_t layouts_largest = (size_t)-1;

size_t layouts_area(const struct extent *of) { return of->width * of->height; }
void layouts_measure(size_t *size) { *size = sizeof(struct picture); }

struct extent layouts_grow(struct extent from, long by) {
    return (struct extent){from.width + by, from.height + by};
}

const char *layouts_describe(const struct picture *pictures, size_t index) {
    static _Thread_local char text[256];
    const struct picture *it = &pictures[index];
    snprintf(text, sizeof text, "%c %s %d %ld %ld %zu %zu %ld %u", it->kind, it->name, it->depth,
             it->strides[0], it->strides[1], it->extent.width, it->extent.height,
             it->payload.number, it->flags);
    return text;
}

struct picture layouts_example(void) {
    return (struct picture){'e', "example", -3, {-1, 2}, {3, (size_t)-4}, {-5}, 6};
}
