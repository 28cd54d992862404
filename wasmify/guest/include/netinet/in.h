/* Protocols that wasi-libc leaves out. */
#include_next <netinet/in.h>

#ifndef IPPROTO_ICMPV6
#define IPPROTO_IGMP 2
#define IPPROTO_ICMPV6 58
#define IPPROTO_SCTP 132
#endif
