static int count;
int bump(int by) { return count += by; }
int counted(void) { return count; }
int first(int a) { return a; }
int scale(int value, double factor) { return value * factor; }
