/* Nothing refers to this file. */
extern int plugins;
__attribute__((constructor)) static void announce(void) { *(volatile int *)&plugins += 1; }

int level(void) { return 2; }
