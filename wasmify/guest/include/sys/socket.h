/* The common options, which wasi-libc leaves out. With them a library's networking compiles, so
 * the build can name the functions that need it and bind the others. */
#include_next <sys/socket.h>

#ifndef SOMAXCONN
#define SOMAXCONN 128
#define MSG_DONTWAIT 0x40
#define MSG_NOSIGNAL 0x4000
#define SO_REUSEADDR 2
#define SO_ERROR 4
#define SO_BROADCAST 6
#define SO_SNDBUF 7
#define SO_RCVBUF 8
#define SO_KEEPALIVE 9
#define SO_RCVTIMEO 20
#define SO_SNDTIMEO 21
#endif
