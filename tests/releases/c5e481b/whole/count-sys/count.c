int is_sandboxed(void) {
#ifdef __wasm__
    return 1;
#else
    return 0;
#endif
}
