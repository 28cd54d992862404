#include "packet.h"

#include <stdio.h>
#include <stdlib.h>

struct packet *packet_new(uint16_t count) {
    struct packet *packet = malloc(packet_size(count));
    if (!packet) return NULL;
    packet->flags = (struct packet_flags){5, true, -7, PACKET_RESET, 0xfedcba9876};
    packet->count = count;
    for (uint32_t i = 0; i < count; i++) packet->words[i] = i * i;
    return packet;
}

uint32_t packet_sum(const struct packet *packet) {
    uint32_t sum = 0;
    for (int i = 0; i < packet->count; i++) sum += packet->words[i];
    return sum;
}

const char *packet_describe(struct packet_flags flags) {
    static char text[64];
    snprintf(text, sizeof text, "%d %d %d %d %llx", flags.version, flags.urgent, flags.skew,
             flags.kind, (unsigned long long)flags.sequence);
    return text;
}
