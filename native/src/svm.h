/* A kernel step: output = activation(bias + the sum over support vectors of coefficient * kernel). */
#ifndef ADAMANT_SVM_H
#define ADAMANT_SVM_H

#include "network.h"

enum { KERNEL_TILE = 8, BLOCK_VECTORS = BLOCK / LANES };

enum measure { DOT_PRODUCT, SQUARED_DISTANCE, ABSOLUTE_DISTANCE };

/* Measure the inputs against width vectors of support vectors, from number first on. */
INLINE void measure_tile(const real *support, const real *inputs, size_t count, size_t first, int width,
                         enum measure measure, vector *measures) {
    vector sums[KERNEL_TILE];
    support = column(support, count, first);
    UNROLLED for (int tile = 0; tile < width; tile++) sums[tile] = splat(0);
    for (size_t i = 0; i < count; i++, support += BLOCK) {
        vector input = splat(inputs[i]);
        UNROLLED for (int tile = 0; tile < width; tile++) {
            vector other = load(column(support, count, (size_t)tile * LANES)), gap = input - other;
            if (measure == DOT_PRODUCT) sums[tile] = multiply_add(input, other, sums[tile]);
            if (measure == SQUARED_DISTANCE) sums[tile] = multiply_add(gap, gap, sums[tile]);
            if (measure == ABSOLUTE_DISTANCE) sums[tile] += magnitude(gap);
        }
    }
    UNROLLED for (int tile = 0; tile < width; tile++) measures[first / LANES + (size_t)tile] = sums[tile];
}

INLINE void measure_group(const real *support, const real *inputs, size_t count, size_t vectors,
                          enum measure measure, vector *measures) {
    size_t done = 0;
    for (; done + KERNEL_TILE <= vectors; done += KERNEL_TILE)
        measure_tile(support, inputs, count, done * LANES, KERNEL_TILE, measure, measures);
    UNROLLED for (int width = KERNEL_TILE / 2; width; width /= 2) {
        if (!(vectors & (size_t)width)) continue;
        measure_tile(support, inputs, count, done * LANES, width, measure, measures);
        done += (size_t)width;
    }
}

INLINE vector power(vector base, uint32_t degree) {
    vector result = splat(1);
    if (degree == 3) return base * base * base;
    while (degree--) result *= base;
    return result;
}

/* Polynomial: (gamma x.s + coef0)^degree. Sigmoid: tanh(gamma x.s + coef0).
 * RBF: exp(-gamma |x - s|^2). Laplacian: exp(-gamma sum |x - s|). Exponential: exp(-gamma |x - s|). */
INLINE void kernel_values(const struct step *step, const real *support, const real *inputs, size_t vectors,
                          vector *values) {
    if (step->kind == STEP_POLYNOMIAL || step->kind == STEP_SIGMOID) {
        vector gamma = splat((real)step->gamma), coef0 = splat((real)step->coef0), tiny = splat((real)step->tiny);
        measure_group(support, inputs, step->inputs, vectors, DOT_PRODUCT, values);
        for (size_t i = 0; i < vectors; i++) {
            vector base = multiply_add(values[i], gamma, coef0);
            if (step->kind == STEP_SIGMOID) values[i] = hyperbolic_tangent(base);
            else values[i] = power(ZERO_UNLESS(vector, magnitude(base) >= tiny, base), step->degree);
        }
        return;
    }
    vector rate = splat((real)(-LOG2_E * step->gamma));
    if (step->kind == STEP_LAPLACIAN) measure_group(support, inputs, step->inputs, vectors, ABSOLUTE_DISTANCE, values);
    else measure_group(support, inputs, step->inputs, vectors, SQUARED_DISTANCE, values);
    if (step->kind == STEP_EXPONENTIAL)
        for (size_t i = 0; i < vectors; i++) values[i] = square_root(values[i]);
    for (size_t i = 0; i < vectors; i++) values[i] = power_of_two(values[i] * rate);
}

/* The sum of a block of BLOCK lanes, by halves, in the same order for every width of vector. */
INLINE real block_sum(vector *parts) {
    UNROLLED for (int half = BLOCK_VECTORS / 2; half; half /= 2) {
        UNROLLED for (int i = 0; i < half; i++) parts[i] += parts[i + half];
    }
    UNROLLED for (unsigned distance = LANES / 2; distance; distance /= 2)
        parts[0] += exchange(parts[0], distance);
    return parts[0][0];
}

enum { ROW_TILE = BLOCK_VECTORS <= 2 ? 5 : 1 };

/* Add rows of coefficient . values to their outputs. */
INLINE void add_rows(const real *coefficients, const vector *values, size_t blocks, const uint32_t *targets,
                     int rows, real *outputs) {
    vector sums[ROW_TILE][BLOCK_VECTORS];
    UNROLLED for (int row = 0; row < rows; row++) {
        UNROLLED for (int part = 0; part < BLOCK_VECTORS; part++) sums[row][part] = splat(0);
    }
    for (size_t block = 0; block < blocks; block++, coefficients += BLOCK, values += BLOCK_VECTORS) {
        UNROLLED for (int row = 0; row < rows; row++) {
            UNROLLED for (int part = 0; part < BLOCK_VECTORS; part++) {
                vector coefficient = load(coefficients + (size_t)row * blocks * BLOCK + part * LANES);
                sums[row][part] = multiply_add(coefficient, values[part], sums[row][part]);
            }
        }
    }
    UNROLLED for (int row = 0; row < rows; row++) outputs[targets[row]] += block_sum(sums[row]);
}

static __attribute__((noinline)) void run_kernel(const struct machine *machine, const struct step *step,
                                                 const real *inputs, real *outputs) {
    _Alignas(VECTOR_SIZE) vector values[GROUP_LIMIT / LANES];
    const struct group *group = AT(struct group, machine, step->groups_at);
    for (size_t at = 0; at < step->outputs; at += LANES)
        store(outputs + at, load(AT(real, machine, step->weights_at) + at));
    for (const struct group *end = group + step->groups; group < end; group++) {
        const real *coefficients = AT(real, machine, group->coefficients_at);
        const uint32_t *targets = AT(uint32_t, machine, group->targets_at);
        size_t blocks = blocks_of(group->count, BLOCK), row = 0;
        /* The last block's spare vectors are not measured: their coefficients are zero. */
        UNROLLED for (size_t part = 1; part < BLOCK_VECTORS; part++) values[blocks * BLOCK_VECTORS - part] = splat(0);
        kernel_values(step, AT(real, machine, group->vectors_at), inputs, blocks_of(group->count, LANES), values);
        for (; row + ROW_TILE <= group->rows; row += ROW_TILE)
            add_rows(coefficients + row * blocks * BLOCK, values, blocks, targets + row, ROW_TILE, outputs);
        for (; row < group->rows; row++)
            add_rows(coefficients + row * blocks * BLOCK, values, blocks, targets + row, 1, outputs);
    }
    for (size_t at = 0; at < step->outputs; at += LANES) store(outputs + at, activate(step, load(outputs + at)));
}

#endif
