/* An encoder for the Quite OK Image format, whose input and output are objects of an exchange. */
#include "qoi.h"

#include <wasmify/exchange.h>

/* `Picture` of src/bin/convert.rs. The output's root is an array of bytes. */
typedef struct {
    uint32_t width, height;
    wasmify_array pixels;
} picture;

typedef union {
    struct { uint8_t r, g, b, a; };
    uint32_t all;
} pixel;

enum { INDEX = 0x00, DIFF = 0x40, LUMA = 0x80, RUN = 0xc0, RGB = 0xfe, RGBA = 0xff };
enum { LONGEST_RUN = 62, FRAMING = 22 };

static uint8_t *put_colour(uint8_t *out, pixel now, pixel last) {
    int8_t r = now.r - last.r, g = now.g - last.g, b = now.b - last.b, rg = r - g, bg = b - g;
    if (now.a != last.a) {
        *out++ = RGBA;
        return (uint8_t *)memcpy(out, &now, 4) + 4;
    } else if (r >= -2 && r < 2 && g >= -2 && g < 2 && b >= -2 && b < 2) {
        *out++ = DIFF | (r + 2) << 4 | (g + 2) << 2 | (b + 2);
    } else if (g >= -32 && g < 32 && rg >= -8 && rg < 8 && bg >= -8 && bg < 8) {
        *out++ = LUMA | (g + 32);
        *out++ = (rg + 8) << 4 | (bg + 8);
    } else {
        *out++ = RGB;
        return (uint8_t *)memcpy(out, &now, 3) + 3;
    }
    return out;
}

static uint8_t *put_file(uint8_t *out, picture in, const pixel *pixels) {
    uint32_t size[2] = {__builtin_bswap32(in.width), __builtin_bswap32(in.height)};
    memcpy(out, "qoif", 4), memcpy(out + 4, size, 8), memcpy(out + 12, "\4\0", 2);
    out += 14;
    pixel seen[64] = {0}, last = {.a = 255};
    for (uint32_t at = 0, run = 0; at < in.pixels.len; last = pixels[at++]) {
        pixel now = pixels[at];
        bool same = now.all == last.all;
        run += same;
        if (run > 0 && (!same || run == LONGEST_RUN || at + 1 == in.pixels.len)) {
            *out++ = RUN | (run - 1);
            run = 0;
        }
        int slot = (now.r * 3 + now.g * 5 + now.b * 7 + now.a * 11) % 64;
        if (same) continue;
        if (seen[slot].all == now.all) *out++ = INDEX | slot;
        else out = put_colour(out, seen[slot] = now, last);
    }
    return (uint8_t *)memcpy(out, "\0\0\0\0\0\0\0\1", 8) + 8;
}

uint64_t qoi_encode(uint64_t handle) {
    wasmify_object input = wasmify_open(handle, sizeof(picture));
    const picture *in = wasmify_root(input);
    const pixel *pixels = in ? wasmify_items(input, in->pixels, sizeof(pixel)) : NULL;
    if (!pixels || (uint64_t)in->width * in->height != in->pixels.len) return 0;

    size_t most = FRAMING + 5 * (size_t)in->pixels.len;
    wasmify_object output = wasmify_create(sizeof(wasmify_array), most);
    wasmify_array *file = wasmify_root(output);
    if (!file || !wasmify_new_array(output, file, most, 1)) return 0;
    uint8_t *start = wasmify_items(output, *file, 1);
    file->len = put_file(start, *in, pixels) - start;
    wasmify_free(input);
    return output.handle;
}
