/* swap_threads CASES: readers query while a writer swaps between two models, and frees each as soon as it may. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "cases.h"

enum { READERS = 3, SWAPS = 300 };

static adamant_swap swap;
static struct test_case tests[2];
static adamant_decision expected[2];
static atomic_int finished, queries, seen[2];

static void *read_on(void *unused) {
    while (!atomic_load_explicit(&finished, memory_order_relaxed)) {
        adamant_decision decision;
        if (atomic_fetch_add_explicit(&queries, 1, memory_order_relaxed) % 2) {
            CHECK(adamant_swap_select(&swap, tests[0].rows, NULL, &decision) == ADAMANT_OK);
        } else {
            const adamant_model *model = adamant_swap_acquire(&swap);
            sched_yield(); /* lets the writer in while the model is held, even on one core */
            CHECK(adamant_select(model, tests[0].rows, &decision) == ADAMANT_OK);
            adamant_swap_release(&swap, model);
        }
        int which = decision.expected_cost == expected[1].expected_cost;
        CHECK(decision.option == expected[which].option && decision.expected_cost == expected[which].expected_cost);
        atomic_fetch_add_explicit(&seen[which], 1, memory_order_relaxed);
    }
    return unused;
}

static void *open_copy(adamant_model *model, const struct test_case *test) {
    void *bytes = memcpy(malloc(test->size), test->bytes, test->size);
    CHECK(adamant_open(model, bytes, test->size, 0) == ADAMANT_OK);
    return bytes;
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    FILE *cases = fopen(arguments[1], "rb");
    for (int i = 0; i < 2; i++) {
        CHECK(next_case(cases, &tests[i]));
        CHECK(adamant_select(&tests[i].model, tests[0].rows, &expected[i]) == ADAMANT_OK);
    }
    adamant_model model;
    pthread_t readers[READERS];
    void *current = open_copy(&model, &tests[0]);
    int waits = 0;
    CHECK(adamant_swap_init(&swap, &model) == ADAMANT_OK);
    for (int i = 0; i < READERS; i++) CHECK(pthread_create(&readers[i], NULL, read_on, NULL) == 0);
    for (int turn = 1; turn <= SWAPS; turn++) {
        void *next = open_copy(&model, &tests[turn % 2]);
        int before = atomic_load_explicit(&queries, memory_order_relaxed);
        while (atomic_load_explicit(&queries, memory_order_relaxed) < before + 2) sched_yield();
        CHECK(adamant_swap_publish(&swap, &model) == ADAMANT_OK);
        for (; adamant_swap_settled(&swap) == ADAMANT_ERROR_BUSY; waits++) sched_yield();
        free(current);
        current = next;
    }
    finished = 1;
    for (int i = 0; i < READERS; i++) pthread_join(readers[i], NULL);
    CHECK(seen[0] && seen[1] && waits);
    return 0;
}
