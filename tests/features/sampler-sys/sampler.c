#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Types, by value and in place. */

struct point { int16_t x; double y; };
struct meters { float value; };
union number { uint32_t bits; float real; const char *text; };
struct __attribute__((packed)) wire { uint8_t tag; uint32_t value; };
struct shape { int colour; bool filled; struct point corners[2]; long area; struct shape *next; };
struct blob { uint32_t len; uint16_t data[]; };

struct point point_scale(struct point p, int by) { p.x *= by; p.y *= by; return p; }
struct meters meters_double(struct meters m) { m.value *= 2; return m; }
union number number_negate(union number n) { n.real = -n.real; return n; }
uint32_t wire_value(const struct wire *w) { return w->tag + w->value; }
void shape_measure(struct shape *s) { s->area = s->corners[0].x * s->corners[1].x; s->next = s; }
void point_flip(struct point *p) { p->x = -p->x; }
int colour_of(int value) { return value; }
int widen(char c) { return c; }
int match(int type, int self) { return type - self; }
int MATCH(void) { return 9; }

struct blob *blob_new(uint32_t len) {
    struct blob *blob = malloc(sizeof *blob + len * sizeof *blob->data);
    for (blob->len = 0; blob->len < len; blob->len++) blob->data[blob->len] = blob->len * 10;
    return blob;
}

/* State. */

int32_t calls = 5;
const uint8_t primes[4] = {2, 3, 5, 7};
static int constructed;
__attribute__((constructor)) static void construct(void) { constructed += atoi(getenv("X") ? "0" : "77"); }
int read_state(void) { return constructed + calls; }
int fail_with(int code) { errno = code; return -1; }

/* Calling conventions. */

double total(const char *kinds, ...) {
    va_list args;
    va_start(args, kinds);
    double sum = 0;
    for (; *kinds; kinds++) {
        if (*kinds == 'i') sum += va_arg(args, int);
        if (*kinds == 'q') sum += va_arg(args, long long);
        if (*kinds == 'd') sum += va_arg(args, double);
        if (*kinds == 's') sum += strlen(va_arg(args, const char *));
    }
    va_end(args);
    return sum;
}

int64_t many(uint8_t a, int64_t b, int16_t c, double d, int e, int f, int g, int h, int i, int j,
             int k, int l, int m, int n, int o, bool p, const int *q) {
    return a + b + c + (int64_t)d + e + f + g + h + i + j + k + l + m + n + o + p + *q;
}

struct point (*scaler(void))(struct point, int) { return point_scale; }
struct hooks { int (*get)(char); };
int run_hook(const struct hooks *hooks) { return hooks->get(-3); }

int recurse(int depth) {
    volatile char frame[4096];
    frame[depth % 4096] = 1;
    return recurse(depth + 1) + frame[0];
}

void rust_panics(int code);
void call_rust(int code) { rust_panics(code); }

/* What recipes describe. */

int repeat(const char *src, int src_len, char *dst, int dst_len, int times) {
    if (times < 0) return -1;
    if (src_len * times > dst_len) return -2;
    for (int i = 0; i < times; i++) memcpy(dst + i * src_len, src, src_len);
    return src_len * times;
}

int claim(void *dst, size_t len, int count) { memset(dst, 0, len); return count; }

int sum_rows(const int32_t *cells, int rows) {
    int sum = 0;
    for (int i = 0; i < rows * 3; i++) sum += cells[i];
    return sum;
}

static int live;
int live_blocks(void) { return live; }
void release(void *block) { live--; free(block); }

char *shout(const char *text) {
    char *copy = strdup(text);
    live++;
    for (char *c = copy; *c; c++) *c = toupper((unsigned char)*c);
    return copy;
}

uint16_t *iota(int len, unsigned claimed) {
    (void)claimed;
    if (len == 0) return NULL;
    uint16_t *values = malloc(len * sizeof *values);
    live++;
    for (int i = 0; i < len; i++) values[i] = i;
    return values;
}

int length_or(const char *text, int fallback) { return text ? (int)strlen(text) : fallback; }
int divide(int a, int b, int *remainder) { *remainder = a % b; return a / b; }

int each(const int32_t *values, size_t count, int (*visit)(void *, const int32_t *), void *data) {
    int sum = 0;
    for (size_t i = 0; i < count; i++) sum += visit(data, &values[i]);
    return sum;
}

struct counter { const char *name; const char *error; int value; void (*watcher)(int); };
static char freed[64];
const char *freed_names(void) { return freed; }

struct counter *counter_new(const struct counter *parent, const char *name) {
    struct counter *counter = calloc(1, sizeof *counter);
    counter->name = name;
    counter->value = parent ? parent->value : 0;
    return counter;
}

void counter_watch(struct counter *counter, void (*watcher)(int)) { counter->watcher = watcher; }

int counter_add(struct counter *counter, int amount) {
    counter->error = "only counts up";
    if (amount < 0) return -7;
    counter->value += amount;
    if (counter->watcher) counter->watcher(counter->value);
    return counter->value;
}

void counter_free(struct counter *counter) {
    if (counter->watcher) counter->watcher(-1);
    strcat(freed, counter->name);
    free(counter);
}
