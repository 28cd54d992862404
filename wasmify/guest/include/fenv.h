/* Libraries name these without asking whether they exist. Wasm only rounds to nearest, so
 * fesetround() refuses them, and the build warns of its callers. */
#include_next <fenv.h>

#ifndef FE_DOWNWARD
#define FE_DOWNWARD 0x400
#define FE_UPWARD 0x800
#define FE_TOWARDZERO 0xc00
#endif
