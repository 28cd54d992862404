/* Libraries include <malloc.h> only on systems that they know, and elsewhere expect this here. */
#include_next <stdlib.h>

#ifdef __cplusplus
extern "C"
#endif
size_t malloc_usable_size(void *);
