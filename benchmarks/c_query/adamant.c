#include "bench.h"

typedef double row[FEATURES];
#include "chain.h"

static void set_reading(row *to, size_t feature, double reading) { (*to)[feature] = reading; }

#ifdef INSTRUCTIONS
__attribute__((constructor)) static void narrow(void) {
    adamant_use_instructions((adamant_model *)bench_model, INSTRUCTIONS);
}
#endif

#ifdef THROUGH_SWAP
static adamant_swap swap;

__attribute__((constructor)) static void start(void) { adamant_swap_init(&swap, bench_model); }

#define bench_select(environment, decision) adamant_swap_select(&swap, environment, NULL, decision)
#endif

static unsigned answer(row *environment) {
    adamant_decision decision;
    bench_select(*environment, &decision);
    return decision.option;
}
