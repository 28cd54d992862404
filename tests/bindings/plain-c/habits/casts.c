#include "habits.h"

/* Through `volatile`, the compiler cannot see which function is called. */
#define AS(type, function) (*(type volatile *)&(type){(type)function})

typedef int (*three)(int, int, int);
typedef void (*sink)(int);
typedef int (*one)(int);
typedef long (*wide)(long, long);
typedef double (*mixed)(double, int, float);
typedef int (*variadic)(int, ...);

static int total;
static int subtract(int a, int b) { return a - b; }
static int add(int by) { return total += by; }
static int twice(int a, void *unused) { return 2 * a; }
static double weigh(int count, double each, float extra) { return count * each + extra; }

int fewer_parameters(void) { return AS(three, subtract)(9, 4, 1); }
int ignored_result(void) { return AS(sink, add)(6), total; }
int unread_parameter(void) { return AS(one, twice)(21); }
int other_widths(void) { return AS(wide, subtract)(1L << 32 | 50, 8); }
double mixed_registers(void) { return AS(mixed, weigh)(1.5, 4, 0.25f); }
int lacking_argument(void) { return AS(one, subtract)(1); }
int variadic_pointer(void) { return AS(variadic, subtract)(3, 2); }

int through_void_pointer(void) {
    void *volatile any = subtract;
    return ((three)any)(5, 3, 0);
}

static int at_start;
__attribute__((constructor)) static void start(void) { at_start = fewer_parameters(); }
int cast_at_start(void) { return at_start; }
