/* What wasi-libc leaves out. With it a library's networking compiles, and then fails when it runs. */
#include_next <sys/socket.h>

#ifndef WASMIFY_SYS_SOCKET_H
#define WASMIFY_SYS_SOCKET_H

#define SOMAXCONN 128
#define AF_LOCAL AF_UNIX
#define PF_UNIX AF_UNIX
#define PF_LOCAL AF_UNIX
#define SOCK_RAW 10
#define SOCK_SEQPACKET 11
#define SOL_IP 0
#define SOL_IPV6 41
#define SCM_RIGHTS 1
#define MSG_CTRUNC 0x8
#define MSG_DONTROUTE 0x10
#define MSG_OOB 0x20
#define MSG_DONTWAIT 0x40
#define MSG_EOR 0x80
#define MSG_NOSIGNAL 0x4000
#define SO_DEBUG 1
#define SO_REUSEADDR 2
#define SO_ERROR 4
#define SO_DONTROUTE 5
#define SO_BROADCAST 6
#define SO_SNDBUF 7
#define SO_RCVBUF 8
#define SO_KEEPALIVE 9
#define SO_OOBINLINE 10
#define SO_LINGER 13
#define SO_REUSEPORT 15
#define SO_RCVLOWAT 18
#define SO_SNDLOWAT 19
#define SO_RCVTIMEO 20
#define SO_SNDTIMEO 21
#define SO_ACCEPTCONN 30

struct cmsghdr {
    socklen_t cmsg_len;
    int cmsg_level, cmsg_type, __padding;
};

/* No message ever arrives, so none has a second header. */
#define CMSG_ALIGN(len) (((len) + 7) & ~(size_t)7)
#define CMSG_LEN(len) (sizeof(struct cmsghdr) + (len))
#define CMSG_SPACE(len) CMSG_LEN(CMSG_ALIGN(len))
#define CMSG_DATA(header) ((unsigned char *)((struct cmsghdr *)(header) + 1))
#define CMSG_FIRSTHDR(message) ((struct cmsghdr *)(message)->msg_control)
#define CMSG_NXTHDR(message, header) ((struct cmsghdr *)0)
#endif
