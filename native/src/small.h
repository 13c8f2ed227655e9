/* A query of a small machine, where the loops over steps and outputs would cost as much as the work. */
#ifndef ADAMANT_SMALL_H
#define ADAMANT_SMALL_H

#include "kernels.h"
#include "network.h"
#include "scale.h"
#include "winner.h"

/* Inputs in registers reach all lanes sooner by a shuffle than through memory. */
enum home { IN_MEMORY, IN_REGISTERS };

/* dense_tile with its loop unrolled. */
INLINE void small_tile(const struct step *step, const real *weights, const vector *inputs, enum home home, int width,
                       vector *outputs) {
    chains sums;
    start_chains(sums, weights, width, OUTPUTS_ACROSS);
    UNROLLED for (unsigned i = 0; i < BLOCK; i++) {
        if (i >= step->inputs) break;
        vector input = home == IN_MEMORY ? splat(((const real *)inputs)[i]) : spread(inputs[i / LANES], i % LANES);
        add_input(sums[i % CHAINS], weights, i, input, width, OUTPUTS_ACROSS);
    }
    UNROLLED for (int tile = 0; tile < width; tile++) outputs[tile] = common_activation(step, joined(sums, tile));
}

INLINE void small_step(const struct machine *machine, const struct step *step, const vector *inputs, enum home home,
                       vector *outputs) {
    const real *weights = AT(real, machine, step->weights_at);
    if (DENSE_TILE == 1 || step->outputs <= LANES) small_tile(step, weights, inputs, home, 1, outputs);
    else if (BLOCK_VECTORS == DENSE_TILE) small_tile(step, weights, inputs, home, DENSE_TILE, outputs);
    else
        for (size_t at = 0; at < step->outputs; at += DENSE_TILE * LANES)
            small_tile(step, weights + at, inputs, home, DENSE_TILE, outputs + at / LANES);
}

INLINE uint32_t small_winner(const struct machine *machine, const vector *inputs, const uint64_t *allowed) {
    const struct step *steps = AT(struct step, machine, machine->steps_at);
    vector hidden[BLOCK_VECTORS] = {{0}}, scores[BLOCK_VECTORS] = {{0}};
    small_step(machine, steps, inputs, IN_MEMORY, hidden);
    if (LANES == BLOCK || machine->options <= LANES) {
        small_tile(steps + 1, AT(real, machine, steps[1].weights_at), hidden, IN_REGISTERS, 1, scores);
        if (machine->options > LANES) __builtin_unreachable();
        return winner((const real *)scores, machine->options, allowed);
    }
    if (machine->options > BLOCK) __builtin_unreachable();
    small_step(machine, steps + 1, hidden, IN_REGISTERS, scores);
    return winner((const real *)scores, machine->options, allowed);
}

static uint32_t select_small_curved(const adamant_machine *handle, const double *environment,
                                    const uint64_t *allowed, double *cost, double *costs) {
    vector inputs[BLOCK_VECTORS];
    (void)cost, (void)costs;
    scale_by_curves(handle->scaling, environment, (real *)inputs);
    return small_winner(handle->steps, inputs, allowed);
}

static uint32_t select_small_direct(const adamant_machine *handle, const double *environment,
                                    const uint64_t *allowed, double *cost, double *costs) {
    enum { HALF = SCALING_BLOCK / READING_LANES };
    const struct scaling *scaling = handle->scaling;
    readings centred[2 * HALF];
    vector inputs[BLOCK_VECTORS];
    (void)cost, (void)costs;
    int finite = scaling->inputs <= SCALING_BLOCK
                     ? scale_directly(scaling, environment, HALF, centred, (real *)inputs)
                     : scale_directly(scaling, environment, 2 * HALF, centred, (real *)inputs);
    return finite ? small_winner(handle->steps, inputs, allowed) : REFUSED;
}

#endif
