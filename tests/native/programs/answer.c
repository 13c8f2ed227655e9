/* answer CASES OUT: write every answer as doubles, having checked that all instruction sets and all selecting
 * functions agree, and that no query passes its bound on stack. The first case is the exported model's. */
#include <string.h>

#include "cases.h"
#include "link.h"

enum { PAINTED = 1 << 17, PAINT = 0xA5 };

static uintptr_t painted;

static __attribute__((noinline)) void paint_stack(void) {
    unsigned char below[PAINTED];
    memset(below, PAINT, sizeof below);
    __asm__ volatile("" : "=r"(painted) : "0"(below) : "memory");
}

/* The deepest that the three single queries reach. */
static __attribute__((noinline)) size_t stack_taken(const adamant_model *model, const double *row,
                                                    const uint64_t *mask) {
    static adamant_decision decision;
    static double costs[ADAMANT_MAX_OPTIONS];
    size_t untouched = 0;
    paint_stack();
    adamant_select(model, row, &decision);
    adamant_select_among(model, row, mask, &decision);
    adamant_expected_costs(model, row, mask, &decision, costs);
    while (((volatile unsigned char *)painted)[untouched] == PAINT) untouched++;
    return (uintptr_t)__builtin_frame_address(0) - (painted + untouched);
}

enum { OPTION, SOURCE, COST, MASKED_OPTION, COSTS };

static void answer(const adamant_model *model, const struct test_case *test, double *to) {
    uint32_t *options = malloc(test->count * sizeof *options);
    CHECK(adamant_select_many(model, test->rows, test->count, test->mask, options, NULL) == ADAMANT_OK);
    for (size_t row = 0; row < test->count; row++, to += COSTS + model->option_count) {
        adamant_decision decision, masked;
        CHECK(adamant_select(model, row_of(test, row), &decision) == ADAMANT_OK);
        CHECK(adamant_expected_costs(model, row_of(test, row), test->mask, &masked, to + COSTS) == ADAMANT_OK);
        CHECK(masked.option == options[row]);
        to[OPTION] = decision.option, to[SOURCE] = decision.source, to[COST] = decision.expected_cost;
        to[MASKED_OPTION] = masked.option;
    }
    free(options);
    size_t first = stack_taken(model, test->rows, test->mask);
    size_t last = stack_taken(model, row_of(test, test->count - 1), test->mask);
    printf("%lu\n", (unsigned long)(first > last ? first : last));
#ifdef __OPTIMIZE__
    CHECK(first <= model->stack_bytes && last <= model->stack_bytes);
#endif
}

/* The state of a monitor after outcomes and costs that both drift. */
static void watch(FILE *out) {
    adamant_monitor monitor;
    unsigned char state[ADAMANT_MONITOR_BYTES];
    CHECK(adamant_monitor_init(&monitor, ADAMANT_RULE_SEQUENTIAL, ADAMANT_FALSE_ALARM_EVERY) == ADAMANT_OK);
    for (int i = 0; i < 2000; i++) {
        CHECK(adamant_monitor_update(&monitor, i * i % 101 < (i < 1000 ? 10 : 40)) == ADAMANT_OK);
        CHECK(adamant_monitor_update_cost(&monitor, i * i % 37 + (i < 1500 ? 80 : 160), 100) == ADAMANT_OK);
    }
    CHECK(adamant_monitor_save(&monitor, state, sizeof state) == ADAMANT_OK);
    fwrite(state, sizeof state, 1, out);
}

int main(int count, char **arguments) {
    CHECK(count == 3);
    FILE *cases = fopen(arguments[1], "rb"), *out = fopen(arguments[2], "wb");
    struct test_case test = {0};
    watch(out);
    for (const adamant_model *model = link_model; next_case(cases, &test); model = &test.model) {
        size_t size = test.count * (COSTS + model->option_count) * sizeof(double);
        double *answers = malloc(size), *again = malloc(size);
        answer(model, &test, answers);
        for (int set = ADAMANT_BASELINE; adamant_use_instructions(&test.model, (adamant_instructions)set) == ADAMANT_OK;
             set++) {
            answer(&test.model, &test, again);
            CHECK(memcmp(answers, again, size) == 0);
        }
        fwrite(answers, size, 1, out);
        free(answers);
        free(again);
    }
    return fclose(out);
}
