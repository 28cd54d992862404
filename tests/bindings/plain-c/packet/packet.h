#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PACKET_MAGIC 0xfeedf00du
#define PACKET_MAX_WORDS (1 << 10)
#define PACKET_TOO_DEEP (-2)
#define PACKET_UNBALANCED (PACKET_TOO_DEEP - 1)
#define PACKET_LOAD 0.75
#define PACKET_NAME "pack" "et"
#define PACKET_HEADER_SIZE sizeof(struct packet)

enum packet_kind { PACKET_DATA, PACKET_ACK, PACKET_RESET = 5 };

struct packet_flags {
    unsigned version : 3;
    bool urgent : 1;
    int : 2;
    int skew : 5;
    enum packet_kind kind : 3;
    uint64_t sequence : 40;
};

struct packet {
    struct packet_flags flags;
    uint16_t count;
    uint32_t words[];
};

static inline size_t packet_size(uint16_t count) {
    return sizeof(struct packet) + count * sizeof(uint32_t);
}

/* The generated crate has items of its own with these names. */
typedef int constants;
struct types { constants functions; };
struct functions { struct types types; };
enum { EXPORTS = 3 };
static inline constants packet_unwrap(struct functions outer) { return outer.types.functions; }

/* Version 5, urgent, skew -7, a reset, sequence 0xfedcba9876, and the first `count` squares. */
struct packet *packet_new(uint16_t count);
uint32_t packet_sum(const struct packet *packet);
/* Valid until the next call. */
const char *packet_describe(struct packet_flags flags);

/* How deep the brackets of `text` nest, or an error, which arrives by longjmp. */
int packet_depth(const char *text, int limit);
/* Calls packet_depth `times` times and counts the errors. */
int packet_count_errors(const char *text, int limit, int times);
/* Jumps to a function that has returned. */
void packet_jump_nowhere(void);
