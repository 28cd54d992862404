/* The C side of tests/exchange.rs. */
#include <wasmify/exchange.h>

typedef struct { uint32_t value; wasmify_child next; } node;
typedef struct { wasmify_child list; wasmify_array numbers; wasmify_queue waiting; } bag;

/* A new bag: its numbers are the loan's list, its list the loan's queue in reverse, and its queue the
 * loan's numbers. Gives 0 if something does not fit. */
uint64_t turn_in_c(uint64_t loan) {
    wasmify_object from = wasmify_open_loan(loan, sizeof(bag)), to = wasmify_create(sizeof(bag), 400);
    bag *old = wasmify_root(from), *new = wasmify_root(to);
    bool fits = old && new && wasmify_new_array(to, &new->numbers, 3, 4) && wasmify_new_queue(to, &new->waiting, 3, 4);
    if (fits) {
        uint32_t *numbers = wasmify_items(to, new->numbers, 4), value;
        node *at = wasmify_get(from, old->list, sizeof(node));
        for (int i = 0; at && i < 3; i++, at = wasmify_get(from, at->next, sizeof(node))) numbers[i] = at->value;
        while (fits && wasmify_pop(from, old->waiting, &value, 4)) {
            node first = {value, new->list};
            if ((fits = wasmify_new_child(to, &new->list, sizeof(node)))) *(node *)wasmify_get(to, new->list, sizeof(node)) = first;
        }
        fits = fits && (numbers = wasmify_items(from, old->numbers, 4));
        for (uint32_t i = 0; fits && i < old->numbers.len; i++) fits = wasmify_push(to, new->waiting, numbers + i, 4);
    }
    if (!fits) wasmify_free(to);
    return fits ? to.handle : 0;
}
