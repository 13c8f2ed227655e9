/* A dense step: output = activation(bias + weights . inputs). */
#ifndef ADAMANT_NETWORK_H
#define ADAMANT_NETWORK_H

#include "activation.h"

/* Input i adds to partial sum i % CHAINS, so that the multiply-adds overlap. */
enum { CHAINS = 4 };
enum { BLOCK_VECTORS = BLOCK / LANES, DENSE_TILE = LANES < BLOCK ? 2 : 1 };

/* An output's bias. Its weights follow, BLOCK apart. */
INLINE const real *column(const real *blocks, size_t length, size_t output) {
    return blocks + output / BLOCK * length * BLOCK + output % BLOCK;
}

/* The lanes hold either neighbouring outputs for one environment, or one output for as many environments. */
enum lanes { OUTPUTS_ACROSS, ROWS_ACROSS };

INLINE vector weight_at(const real *weights, int tile, enum lanes lanes) {
    return lanes == ROWS_ACROSS ? splat(weights[tile]) : load(weights + tile * LANES);
}

INLINE void add_input(vector *sums, const real *weights, const real *inputs, size_t i, int width,
                      enum lanes lanes) {
    vector input = lanes == ROWS_ACROSS ? load(inputs + i * LANES) : splat(inputs[i]);
    UNROLLED for (int tile = 0; tile < width; tile++)
        sums[tile] = multiply_add(weight_at(weights + (i + 1) * BLOCK, tile, lanes), input, sums[tile]);
}

/* Compute one or two vectors of outputs. */
INLINE void dense_tile(const struct step *step, const real *weights, const real *inputs, real *outputs,
                       int width, enum lanes lanes) {
    vector sums[CHAINS][2] = {{{0}}};
    size_t count = step->inputs, i = 0;
    UNROLLED for (int tile = 0; tile < width; tile++) sums[0][tile] = weight_at(weights, tile, lanes);
    for (; i + CHAINS <= count; i += CHAINS) {
        UNROLLED for (size_t chain = 0; chain < CHAINS; chain++)
            add_input(sums[chain], weights, inputs, i + chain, width, lanes);
    }
    UNROLLED for (size_t chain = 0; chain < CHAINS - 1; chain++) {
        if (i + chain >= count) break;
        add_input(sums[chain], weights, inputs, i + chain, width, lanes);
    }
    UNROLLED for (int tile = 0; tile < width; tile++) {
        vector sum = (sums[0][tile] + sums[1][tile]) + (sums[2][tile] + sums[3][tile]);
        store(outputs + tile * LANES, activate(step, sum));
    }
}

INLINE void run_dense(const struct machine *machine, const struct step *step, const real *inputs, real *outputs) {
    const real *weights = AT(real, machine, step->weights_at);
    size_t length = step->inputs + 1, at = 0;
    for (; at + (DENSE_TILE - 1) * LANES < step->outputs; at += DENSE_TILE * LANES)
        dense_tile(step, column(weights, length, at), inputs, outputs + at, DENSE_TILE, OUTPUTS_ACROSS);
    if (DENSE_TILE > 1 && at < step->outputs)
        dense_tile(step, column(weights, length, at), inputs, outputs + at, 1, OUTPUTS_ACROSS);
}

/* The same for at most BLOCK outputs, with no loop over them. */
INLINE void run_dense_block(const struct machine *machine, const struct step *step, const real *inputs, real *outputs) {
    const real *weights = AT(real, machine, step->weights_at);
    UNROLLED for (size_t at = 0; at < BLOCK; at += DENSE_TILE * LANES) {
        if (DENSE_TILE > 1 && step->outputs <= at + LANES) {
            dense_tile(step, weights + at, inputs, outputs + at, 1, OUTPUTS_ACROSS);
            return;
        }
        dense_tile(step, weights + at, inputs, outputs + at, DENSE_TILE, OUTPUTS_ACROSS);
        if (step->outputs <= at + DENSE_TILE * LANES) return;
    }
}

/* output i = weight i * input i */
INLINE void run_weigh(const struct machine *machine, const struct step *step, const real *inputs, real *outputs) {
    const real *weights = AT(real, machine, step->weights_at);
    for (size_t i = 0; i < step->outputs; i++) outputs[i] = weights[i] * inputs[i];
}

#endif
