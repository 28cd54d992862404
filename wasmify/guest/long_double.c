/* Comparisons of `long double`. LLVM expects an `int` of them, and Rust's compiler runtime returns
 * 64 bits in wasm64. This object is linked before that. */

enum { LESS = -1, EQUAL, GREATER, UNORDERED };

static int compare(long double left, long double right) {
    const unsigned __int128 sign = (unsigned __int128)1 << 127;
    const unsigned __int128 infinity = (unsigned __int128)0x7fff << 112;
    __int128 keys[2];
    for (int side = 0; side < 2; side++) {
        unsigned __int128 bits = __builtin_bit_cast(unsigned __int128, side ? right : left);
        unsigned __int128 magnitude = bits & ~sign;
        if (magnitude > infinity) return UNORDERED;
        keys[side] = bits & sign ? -(__int128)magnitude : (__int128)magnitude;
    }
    return (keys[0] > keys[1]) - (keys[0] < keys[1]);
}

/* Each result is compared with 0, and a NaN must make that comparison false. */
int __eqtf2(long double a, long double b) { return compare(a, b); }
int __netf2(long double a, long double b) { return compare(a, b); }
int __lttf2(long double a, long double b) { return compare(a, b); }
int __letf2(long double a, long double b) { return compare(a, b); }
int __gttf2(long double a, long double b) { return -compare(b, a); }
int __getf2(long double a, long double b) { return -compare(b, a); }
int __unordtf2(long double a, long double b) { return compare(a, b) == UNORDERED; }
