/* poll() never reports these events. */
#include_next <poll.h>

#ifndef POLLPRI
#define POLLPRI 0x4
#define POLLRDBAND 0x8
#define POLLWRBAND 0x10
#endif
