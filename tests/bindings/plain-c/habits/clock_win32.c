#include <windows.h>

int ticks(void) { return GetTickCount(); }
