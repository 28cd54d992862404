/* fcntl() refuses these commands with EINVAL, and open() ignores these flags. */
#include_next <fcntl.h>

#ifndef WASMIFY_FCNTL_H
#define WASMIFY_FCNTL_H

#define F_DUPFD 0
#define F_GETLK 5
#define F_SETLK 6
#define F_SETLKW 7
#define F_SETOWN 8
#define F_GETOWN 9
#define F_DUPFD_CLOEXEC 1030
#define F_RDLCK 0
#define F_WRLCK 1
#define F_UNLCK 2
#define O_LARGEFILE 0
#define O_DIRECT 0
#define O_NOATIME 0
#define O_NDELAY O_NONBLOCK
#endif
