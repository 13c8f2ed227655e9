/* A small network on LANES environments at once: each place on the tape holds a vector of rows. */
#ifndef ADAMANT_BATCH_H
#define ADAMANT_BATCH_H

#include "network.h"
#include "scale.h"
#include "winner.h"

enum { BATCH_TAPE = 512 };

static int suits_rows(const struct scaling *scaling, const struct machine *machine) {
    const struct step *steps = AT(struct step, machine, machine->steps_at);
    size_t length = scaling->inputs;
    for (size_t i = 0; i < machine->steps; i++) {
        if (steps[i].kind != STEP_DENSE) return 0;
        length += steps[i].outputs;
    }
    return scaling->kind == SCALING_DIRECT && length <= BATCH_TAPE;
}

/* scale_directly, for READING_LANES rows. */
INLINE int scale_rows(const struct scaling *scaling, const double *rows, real *tape) {
    readings centred[scaling->inputs + 1], leading = splat_reading(scaling->largest);
    size_t count = scaling->inputs;
    int finite = 1;
    for (size_t i = 0; i < count; i++) {
#define ROW(lane) (lane) * count
        centred[i] = GATHER(rows + i, ROW) - AT(double, scaling, scaling->base_at)[i];
#undef ROW
        leading = reading_at_least(leading_power(centred[i]), leading);
    }
    for (size_t i = 0; i < count; i++) store_inputs(tape + i * LANES, shrink(centred[i], leading, scaling->largest));
    UNROLLED for (int lane = 0; lane < READING_LANES; lane++) finite &= leading[lane] <= DBL_MAX;
    return finite;
}

INLINE void winners(const real *scores, uint32_t count, const uint64_t *allowed, uint32_t *options) {
    vector best = splat(EXCLUDED), chosen = splat(0);
    for (uint32_t option = 0; option < count; option++) {
        if (allowed && !is_allowed(allowed, option)) continue;
        vector score = at_least(load(scores + option * LANES), splat(LOWEST_SCORE));
        chosen = CHOOSE(vector, score > best, splat((real)option), chosen);
        best = at_least(score, best);
    }
    typedef int32_t numbers VECTOR_OF(int32_t, LANES);
    *(numbers *)options = __builtin_convertvector(chosen, numbers);
}

static size_t select_rows(const adamant_machine *handle, const double *environments, size_t count,
                          const uint64_t *allowed, uint32_t *options) {
    const struct scaling *scaling = handle->scaling;
    const struct machine *machine = handle->steps;
    size_t done = 0;
    if (!suits_rows(scaling, machine)) return 0;
    _Alignas(VECTOR_SIZE) real tape[(handle->tape + 1) * LANES];
    for (; done + LANES <= count; done += LANES) {
        const struct step *step = AT(struct step, machine, machine->steps_at);
        real *outputs = tape + scaling->inputs * LANES;
        for (size_t lane = 0; lane < LANES; lane += READING_LANES)
            if (!scale_rows(scaling, environments + (done + lane) * scaling->inputs, tape + lane)) return done;
        for (const struct step *end = step + machine->steps; step < end; outputs += step++->outputs * LANES) {
            for (size_t at = 0; at < step->outputs; at += 2)
                dense_tile(step, column(AT(real, machine, step->weights_at), step->inputs + 1, at),
                           tape + step->source * LANES, outputs + at * LANES, 2, ROWS_ACROSS);
        }
        winners(tape + machine->first_score * LANES, machine->options, allowed, options + done);
    }
    return done;
}

#endif
