/* A guest has no terminal, so ioctl() refuses this request. */
#include_next <sys/ioctl.h>

#ifndef TIOCGWINSZ
#define TIOCGWINSZ 0x5413
#define __NEED_struct_winsize
#include <bits/alltypes.h>
#endif
