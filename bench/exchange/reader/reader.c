#include "reader.h"

#include <wasmify/exchange.h>

uint32_t first_read(uint64_t handle, int lent) {
    wasmify_object object = (lent ? wasmify_open_loan : wasmify_open)(handle, sizeof(wasmify_array));
    wasmify_array array = *(wasmify_array *)wasmify_root(object);
    const uint8_t *bytes = wasmify_items(object, array, 1);
    uint32_t sum = 0;
    for (uint32_t at = 0; at < array.len; at += 64) sum += bytes[at];
    return sum;
}
