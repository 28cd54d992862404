#include "hazards.h"

/* The first write is to the frame's lowest address, which is the farthest beyond any guard. */
static void mark(volatile char *frame, size_t kib) {
    for (size_t i = 0; i < kib; i++) frame[i << 10] = (char)(i + 1);
}

static long count_marks(volatile char *frame, size_t kib) {
    long found = 0;
    for (size_t i = 0; i < kib; i++) found += frame[i << 10] == (char)(i + 1);
    return found;
}

#define FRAME(kib)                     \
    volatile char frame[(kib) << 10];  \
    mark(frame, kib);                  \
    return count_marks(frame, kib)

long stack_frame_2_mib(void) { FRAME(2 << 10); }
long stack_frame_7_mib(void) { FRAME(7 << 10); }
long stack_frame_9_mib(void) { FRAME(9 << 10); }
long stack_array(size_t kib) { FRAME(kib); }

__attribute__((noinline)) long stack_recurse(int frames_of_64_kib) {
    volatile char frame[64 << 10];
    mark(frame, 64);
    long below = frames_of_64_kib > 1 ? stack_recurse(frames_of_64_kib - 1) : 0;
    return below + count_marks(frame, 64);
}
