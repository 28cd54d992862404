/* wasi-libc declares these only where it has threads. */
#include_next <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
void flockfile(FILE *);
int ftrylockfile(FILE *);
void funlockfile(FILE *);
#ifdef __cplusplus
}
#endif
