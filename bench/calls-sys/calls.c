#include <stddef.h>

void empty(void) {}

int ends(const unsigned char *data, size_t len) {
    return data[0] + data[len - 1];
}

int call_back(int (*function)(int), int times) {
    int value = 0;
    while (times--) value = function(value);
    return value;
}
