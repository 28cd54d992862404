/* Linux code includes this for PATH_MAX. */
#include <limits.h>
