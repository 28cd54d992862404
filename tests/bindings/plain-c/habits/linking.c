#include "habits.h"

int plugins;
int registered(void) { return plugins; }

__attribute__((weak, noinline)) int level(void) { return 1; }
int overridden(void) { return level(); }

/* The definitions return something, take less, and have their parameters in another order. */
void bump(int by);
int first(int a, int b, int c);
int scale(double factor, int value);
int counted(void);

int disagreeing_files(void) {
    bump(4);
    return counted() * 1000 + first(7, 8, 9) * 100 + scale(2.5, 10);
}
