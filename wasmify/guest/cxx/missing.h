// libc++ takes wasi-libc for musl, which has this call. On ENOSYS it copies with streams instead.
#ifdef __cplusplus
#include <errno.h>

template <class... Args> static long copy_file_range(Args...) {
    errno = ENOSYS;
    return -1;
}
#endif
