/* Standard C has these, and wasi-libc leaves them out. tmpnam() never finds a name. */
#include_next <stdio.h>

#ifndef L_tmpnam
#define L_tmpnam 20
#define TMP_MAX 25
#endif
