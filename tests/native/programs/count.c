/* count CASES SET: make each query of each case on one instruction set, between marks that a counter can see.
 * With CALLGRIND that is a dump of its counts; with TRAP the x86 trap flag steps through it, which also
 * serves for instructions that callgrind cannot run; and otherwise it is a call that stands out in a trace. */
#define _GNU_SOURCE
#include "cases.h"

#if defined(CALLGRIND)
#include <valgrind/callgrind.h>

#define BEGIN() CALLGRIND_TOGGLE_COLLECT
#define END()                 \
    CALLGRIND_TOGGLE_COLLECT; \
    CALLGRIND_DUMP_STATS

#elif defined(TRAP)
#include <signal.h>

static volatile unsigned long steps;

static void step(int number) { (void)number, steps++; }

__attribute__((constructor)) static void catch_steps(void) { signal(SIGTRAP, step); }

#define BEGIN() __asm__ volatile("pushfq; orq $0x100, (%%rsp); popfq" ::: "memory", "cc")
#define END()                                                                       \
    __asm__ volatile("pushfq; andq $~0x100, (%%rsp); popfq" ::: "memory", "cc"); \
    printf("%lu\n", steps);                                                         \
    steps = 0

#else
__attribute__((noinline)) void mark_begin(void) { __asm__ volatile(""); }
__attribute__((noinline)) void mark_end(void) { __asm__ volatile("nop"); }

#define BEGIN() mark_begin()
#define END() mark_end()
#endif

static __attribute__((noinline)) void query(const struct test_case *test, const double *row) {
    static adamant_decision decision;
    static double costs[ADAMANT_MAX_OPTIONS];
    BEGIN();
    adamant_select(&test->model, row, &decision);
    adamant_expected_costs(&test->model, row, test->mask, &decision, costs);
    END();
}

int main(int count, char **arguments) {
    CHECK(count == 3);
    FILE *cases = fopen(arguments[1], "rb");
    struct test_case test = {0};
    while (next_case(cases, &test)) {
        if (adamant_use_instructions(&test.model, (adamant_instructions)atoi(arguments[2])) != ADAMANT_OK) return 0;
        for (size_t row = 0; row < test.count; row++) query(&test, row_of(&test, row));
    }
    return 0;
}
