/* The errors of POSIX and Linux that WASI lacks. Nothing in a guest's libc reports them. */
#include_next <errno.h>

#ifndef ENODATA
#define ENODATA 100
#define ENOSR 101
#define ENOSTR 102
#define ETIME 103
#define ENOTBLK 104
#define ESHUTDOWN 105
#define EHOSTDOWN 106
#define EPFNOSUPPORT 107
#define ESOCKTNOSUPPORT 108
#define ETOOMANYREFS 109
#define EUSERS 110
#define EREMOTE 111
#define EBADFD 112
#define ENONET 113
#define ERESTART 114
#define EREMOTEIO 115
#define ENOMEDIUM 116
#define EUCLEAN 117
#define EDEADLOCK EDEADLK
#endif
