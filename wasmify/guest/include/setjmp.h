/* The compiler implements only setjmp and longjmp. Their variants differ in the signal mask,
 * which a guest does not have. */
#include_next <setjmp.h>

#ifndef sigsetjmp
#define sigsetjmp(env, save_mask) setjmp(env)
#define siglongjmp longjmp
#define _setjmp setjmp
#define _longjmp longjmp
#endif
