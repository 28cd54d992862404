/* Linux's way to ask for random bytes. */
#include_next <sys/random.h>

#ifndef WASMIFY_SYS_RANDOM_H
#define WASMIFY_SYS_RANDOM_H

#ifdef __cplusplus
extern "C" {
#endif

#define GRND_NONBLOCK 1
#define GRND_RANDOM 2

long getrandom(void *, size_t, unsigned);

#ifdef __cplusplus
}
#endif
#endif
