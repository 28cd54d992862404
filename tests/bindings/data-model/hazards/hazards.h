/* What crashes without a sandbox, or would mislead the host. */

#include <stddef.h>
#include <stdint.h>

/* null.c */

typedef struct ledger {
    int id;
    long balance;
    char pages[3 << 20];
    long checksum;
} ledger;

typedef enum null_use {
    NULL_READ_BYTE,
    NULL_READ_LONG,
    NULL_READ_DOUBLE,
    NULL_READ_VECTOR,
    NULL_WRITE_BYTE,
    NULL_WRITE_LONG,
    NULL_WRITE_VECTOR,
    NULL_COPY_FROM,
    NULL_COPY_TO,
    NULL_MOVE_FROM,
    NULL_MOVE_TO,
    NULL_FILL,
    NULL_COMPARE,
    NULL_STRLEN,
    NULL_STRCPY,
    NULL_USES
} null_use;

/* Uses `base + offset`. The copies, the fill and the comparison take `len` bytes, up to 64 KiB. */
long null_use_at(null_use use, char *base, long offset, size_t len);
/* The compiler sees these offsets, and folds them into the access. */
long null_near_field(ledger *it);
long null_far_field(ledger *it);
void null_set_far_field(ledger *it);
long null_element(const long *array, size_t index);
int null_literal(void);
int null_call(int (*function)(void));

/* stack.c. Each returns the number of KiB of its frames in which it found what it had written. */

long stack_frame_2_mib(void);
long stack_frame_7_mib(void);
long stack_frame_9_mib(void);
long stack_array(size_t kib);
long stack_recurse(int frames_of_64_kib);

/* heap.c */

/* Whether malloc gives that many bytes. They are written and freed. */
int heap_has(uint64_t bytes);
void heap_fill(char *bytes, uint64_t len);
void heap_copy(char *to, const char *from, uint64_t len);

/* lies.c. Each adds `upper << 32` to a pointer or a length that is right, for the text "four". */

typedef int (*lie_answer)(void);

char *lie_pointer(uint32_t upper);
char **lie_stored_pointer(uint32_t upper);
lie_answer lie_function(uint32_t upper);
const char *lie_string(uint32_t upper);
size_t lie_length(uint32_t upper);
size_t lie_written(char *out, size_t room, uint32_t upper);
void lie_written_in_place(char *out, size_t *room, uint32_t upper);
char *lie_buffer(uint32_t in_pointer, uint32_t in_length);
void lie_to_callback(void (*visit)(const char *bytes, size_t len), uint32_t in_pointer,
                     uint32_t in_length);
