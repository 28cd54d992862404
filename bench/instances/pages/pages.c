#include "pages.h"

enum { PAGE = 4096, MOST = 64 };

static volatile char area[MOST * PAGE] __attribute__((aligned(PAGE)));

int touch(int pages) {
    int found = 0;
    for (int page = 0; page < pages && page < MOST; page++) {
        found += area[page * PAGE];
        area[page * PAGE] = 1;
    }
    return found;
}
