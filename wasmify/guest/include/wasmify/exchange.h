/* Objects of wasmify's exchange heap, for a guest in C or C++. docs/exchange.md is the manual.
 *
 * An object's bytes come from its last owner, which may be hostile. So each function here checks
 * a part against the object's size, and gives NULL or false for one that does not fit. */
#ifndef WASMIFY_EXCHANGE_H
#define WASMIFY_EXCHANGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An object that this sandbox has, or has been lent. `bytes` is NULL if there is none. */
typedef struct {
    uint64_t handle;
    unsigned char *bytes;
    uint32_t size, root_size;
} wasmify_object;

/* The parts that a struct in an object can own. All zeros is an absent or empty one. */
typedef struct { uint32_t at; } wasmify_child;
typedef struct { uint32_t at, len; } wasmify_array;
typedef struct { uint32_t at; } wasmify_queue;

/* What follows is not for direct use. */
#define WASMIFY_IMPORT_(name) \
    __attribute__((import_module("wasmify:guest/exchange"), import_name(name)))
WASMIFY_IMPORT_("create") uint64_t wasmify_create_(uint32_t root_size, uint32_t room);
WASMIFY_IMPORT_("open") uint64_t wasmify_open_(uint64_t handle, uint32_t root_size, uint32_t lent);
WASMIFY_IMPORT_("release") uint32_t wasmify_release_(uint64_t handle);

enum { WASMIFY_ALIGN_ = 16 };
typedef struct { uint32_t first, len, capacity, unused; } wasmify_ring_;

static inline wasmify_object wasmify_find_(uint64_t handle, size_t root_size, bool lent) {
    uint64_t place = wasmify_open_(handle, (uint32_t)root_size, lent);
    wasmify_object object = {
        handle, (unsigned char *)(uintptr_t)(uint32_t)place, (uint32_t)(place >> 32), (uint32_t)root_size};
    return object;
}

static inline void *wasmify_part_(wasmify_object object, uint32_t at, uint64_t bytes) {
    bool fits = at >= WASMIFY_ALIGN_ && at % WASMIFY_ALIGN_ == 0 && at + bytes <= object.size;
    return fits ? object.bytes + at : NULL;
}

static inline uint32_t wasmify_reserve_(wasmify_object object, uint64_t bytes) {
    if (!object.bytes) return 0;
    uint32_t *used = (uint32_t *)object.bytes;
    uint64_t at = *used ? *used : WASMIFY_ALIGN_ + object.root_size;
    at = (at + WASMIFY_ALIGN_ - 1) / WASMIFY_ALIGN_ * WASMIFY_ALIGN_;
    if (at + bytes > object.size) return 0;
    *used = (uint32_t)(at + bytes);
    return (uint32_t)at;
}

static inline wasmify_ring_ *wasmify_ring_of_(wasmify_object object, wasmify_queue queue, size_t size) {
    wasmify_ring_ *ring = (wasmify_ring_ *)wasmify_part_(object, queue.at, sizeof *ring);
    if (!ring || ring->first >= ring->capacity || ring->len > ring->capacity) return NULL;
    return wasmify_part_(object, queue.at, sizeof *ring + (uint64_t)ring->capacity * size) ? ring : NULL;
}

/* The object of a handle that this sandbox owns. `root_size` is the `sizeof` of its root. */
static inline wasmify_object wasmify_open(uint64_t handle, size_t root_size) {
    return wasmify_find_(handle, root_size, false);
}

/* The object of a handle that it has been lent. */
static inline wasmify_object wasmify_open_loan(uint64_t handle, size_t root_size) {
    return wasmify_find_(handle, root_size, true);
}

/* A new object of zeros, with `room` bytes for its parts. There is none beyond the quota. */
static inline wasmify_object wasmify_create(size_t root_size, size_t room) {
    return wasmify_open(wasmify_create_((uint32_t)root_size, (uint32_t)room), root_size);
}

/* Frees an object that this sandbox owns, with all of its parts. */
static inline bool wasmify_free(wasmify_object object) {
    return wasmify_release_(object.handle) != 0;
}

static inline void *wasmify_root(wasmify_object object) {
    return wasmify_part_(object, WASMIFY_ALIGN_, object.root_size);
}

/* In the rest, `size` is the `sizeof` of one value. */

static inline bool wasmify_new_child(wasmify_object object, wasmify_child *child, size_t size) {
    return (child->at = wasmify_reserve_(object, size)) != 0;
}

static inline void *wasmify_get(wasmify_object object, wasmify_child child, size_t size) {
    return wasmify_part_(object, child.at, size);
}

static inline bool wasmify_new_array(wasmify_object object, wasmify_array *array, size_t len, size_t size) {
    array->at = wasmify_reserve_(object, (uint64_t)len * size);
    array->len = array->at ? (uint32_t)len : 0;
    return array->at != 0;
}

/* The first of `array.len` values. */
static inline void *wasmify_items(wasmify_object object, wasmify_array array, size_t size) {
    return wasmify_part_(object, array.len ? array.at : WASMIFY_ALIGN_, (uint64_t)array.len * size);
}

static inline bool wasmify_new_queue(wasmify_object object, wasmify_queue *queue, size_t capacity, size_t size) {
    wasmify_ring_ ring = {0, 0, (uint32_t)capacity, 0};
    queue->at = capacity ? wasmify_reserve_(object, sizeof ring + (uint64_t)capacity * size) : 0;
    if (queue->at) memcpy(object.bytes + queue->at, &ring, sizeof ring);
    return queue->at != 0 || capacity == 0;
}

/* False if the queue is full. */
static inline bool wasmify_push(wasmify_object object, wasmify_queue queue, const void *value, size_t size) {
    wasmify_ring_ *ring = wasmify_ring_of_(object, queue, size);
    if (!ring || ring->len == ring->capacity) return false;
    uint64_t index = ((uint64_t)ring->first + ring->len++) % ring->capacity;
    memcpy((unsigned char *)(ring + 1) + index * size, value, size);
    return true;
}

/* False if the queue is empty. */
static inline bool wasmify_pop(wasmify_object object, wasmify_queue queue, void *value, size_t size) {
    wasmify_ring_ *ring = wasmify_ring_of_(object, queue, size);
    if (!ring || ring->len == 0) return false;
    memcpy(value, (unsigned char *)(ring + 1) + ring->first * size, size);
    ring->first = (ring->first + 1) % ring->capacity;
    ring->len--;
    return true;
}

#ifdef __cplusplus
}
#endif
#endif
