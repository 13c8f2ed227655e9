/* Nearest-neighbour rules over one window of recent rows.
 *
 * A row is kept as one byte a feature, stretched by how much that feature says about the label, and distance is
 * the sum of absolute differences: a whole number, which processors take over 32 bytes in one instruction. */
#include "ensemble_parts.h"

#if defined(AVX2)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define AGE_BITS 10
#define WINDOW (1 << AGE_BITS)
#define CANDIDATES 64 /* slots are dealt into this many hands, and each puts forward only its nearest */
#define MANY 16
#define RECENT_ROWS 16
#define KNEE 3.0f        /* in deviations: readings further out are pressed together */
#define HALF_AGE 30.0f   /* a neighbour this old counts half, for the worker that heeds age */
#define REACH 1.2f       /* of the furthest of the many: where a neighbour's say would fall to nothing */
#define RELEVANCE_ROWS 512
#define BINS 8           /* of half a deviation each */
#define LEAST_RELEVANCE 6.0f /* in rows: a feature may matter only together with another */
#define NOBODY INT32_MAX

enum { NEAREST, NEAR_AND_NEW, OF_MANY, OF_RECENT, WORKERS };

typedef struct neighbours {
    uint8_t *points; /* [group of features][slot][feature] */
    lanes *stretch;  /* from codes to bytes */
    uint8_t *query;
    int32_t *distances;
    float *counts; /* [feature of a group][bin][class] */
} neighbours;

static void open_neighbours(learner *self, store *store) {
    neighbours *state = self->state;
    const history *past = self->past;
    state->points = adamant_store_array(store, "points", "u1", past->feature_room / LANES, WINDOW, LANES, 0);
    state->stretch = keep_floats(store, "stretch", 1, 1, past->feature_room);
    state->query = adamant_store_scratch(store, (size_t)past->feature_room);
    state->distances = adamant_store_scratch(store, WINDOW * sizeof(int32_t));
    state->counts = adamant_store_scratch(store, LANES * BINS * (size_t)past->class_room * sizeof(float));
}

/* Write a row's bytes, each group `stride` after the last. A missing value stands at the centre. */
INLINE void place(const learner *self, const code_lanes *codes, uint8_t *bytes, size_t stride) {
    const lanes *stretch = ((neighbours *)self->state)->stretch;
    for (int g = 0; g < groups_of(self->past->features); g++) {
        lanes value = deviations(codes[g]);
        lanes size = (lanes)((whole_lanes)value & INT32_MAX);
        whole_lanes whole = __builtin_convertvector(128 + stretch[g] * value / (KNEE + size), whole_lanes);
        code_lanes narrow = __builtin_convertvector(whole, code_lanes);
        *(byte_lanes *)(bytes + g * stride) = __builtin_convertvector(narrow, byte_lanes);
    }
}

#if defined(AVX2)
static AVX2 void measure_avx2(const neighbours *state, int groups, int count) {
    for (int slot = 0; slot < count; slot += 32) {
        __m256i sums[8] = {{0}};
        for (int g = 0; g < groups; g++) {
            const __m256i *points = (const __m256i *)(state->points + (g * WINDOW + slot) * LANES);
            __m256i query = _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)(state->query + g * LANES)));
            for (int i = 0; i < 8; i++) sums[i] = _mm256_add_epi64(sums[i], _mm256_sad_epu8(query, points[i]));
        }
        for (int i = 0; i < 4; i++) {
            __m256 pairs = _mm256_shuffle_ps((__m256)sums[2 * i], (__m256)sums[2 * i + 1], 0x88);
            ((__m256i *)(state->distances + slot))[i] = _mm256_permute4x64_epi64((__m256i)pairs, 0xd8);
        }
    }
}
#endif

/* Fill the distances from the query to the first `count` slots, a multiple of CANDIDATES. */
INLINE void measure(EITHER_SET, const neighbours *state, int groups, int count) {
#if defined(AVX2)
    if (avx2) {
        measure_avx2(state, groups, count);
        return;
    }
#endif
    for (int slot = 0; slot < count; slot += 2) {
#if defined(__aarch64__)
        uint32x4_t halves = vdupq_n_u32(0);
        for (int g = 0; g < groups; g++) {
            uint8x8_t query = vld1_u8(state->query + g * LANES);
            uint8x16_t points = vld1q_u8(state->points + (g * WINDOW + slot) * LANES);
            halves = vpadalq_u16(halves, vpaddlq_u8(vabdq_u8(vcombine_u8(query, query), points)));
        }
        vst1_s32(state->distances + slot, vreinterpret_s32_u32(vget_low_u32(vpaddq_u32(halves, halves))));
#else
        for (int at = slot; at < slot + 2; at++) {
            int32_t distance = 0;
            for (int g = 0; g < groups; g++)
                for (int lane = 0; lane < LANES; lane++)
                    distance += __builtin_abs(state->points[(g * WINDOW + at) * LANES + lane] -
                                              state->query[g * LANES + lane]);
            state->distances[at] = distance;
        }
#endif
    }
}

/* Rank the candidates by a key of distance, then age. */
INLINE void rank(const int32_t *restrict distances, int filled, int newest, int32_t *restrict ranked) {
    int32_t keys[CANDIDATES], ranks[CANDIDATES] = {0};
    for (int i = 0; i < CANDIDATES; i++) keys[i] = NOBODY - i;
    for (int first = 0; first < filled; first += CANDIDATES)
        for (int i = 0; i < CANDIDATES; i++) {
            int32_t key = distances[first + i] << AGE_BITS | ((newest - first - i) & (WINDOW - 1));
            key = first + i < filled ? key : NOBODY;
            keys[i] = SMALLER(key, keys[i]);
        }
    for (int other = 0; other < CANDIDATES; other++)
        for (int i = 0; i < CANDIDATES; i++) ranks[i] += keys[other] < keys[i];
    for (int i = 0; i < CANDIDATES; i++) ranked[ranks[i]] = keys[i];
}

/* (closest / distance)^2, with both one further so that an exact match divides by no zero. */
INLINE float nearness(int32_t closest, int32_t distance) {
    float ratio = (float)(closest + 1) / (float)(distance + 1);
    return ratio * ratio;
}

INLINE int label_aged(const history *past, int age) { return past->labels[slot_of(past, past->count - 1 - age)]; }

INLINE void predict_body(int avx2, learner *self, lanes *opinions) {
    const neighbours *state = self->state;
    const history *past = self->past;
    int filled = (int)SMALLER(past->count, WINDOW), newest = (int)((past->count - 1) % WINDOW);
    int32_t ranked[CANDIDATES];
    place(self, (const code_lanes *)past->code, state->query, LANES);
    measure(avx2, state, groups_of(past->features), (filled + CANDIDATES - 1) / CANDIDATES * CANDIDATES);
    rank(state->distances, filled, newest, ranked);

    float *says = (float *)opinions;
    int room = past->class_room, many = SMALLER(filled, MANY), recent = SMALLER(filled, RECENT_ROWS);
    float reach = REACH * (float)((ranked[many - 1] >> AGE_BITS) + 1);
    says[NEAREST * room + label_aged(past, ranked[0] % WINDOW)] = 1;
    for (int i = 0; i < many; i++) {
        int age = ranked[i] % WINDOW, distance = ranked[i] >> AGE_BITS, label = label_aged(past, age);
        float near = nearness(ranked[0] >> AGE_BITS, distance);
        says[NEAR_AND_NEW * room + label] += near * near * near / (HALF_AGE + (float)age);
        says[OF_MANY * room + label] += reach - (float)(distance + 1);
    }
    int32_t distances[RECENT_ROWS], closest = NOBODY;
    for (int age = 0; age < recent; age++) {
        distances[age] = state->distances[(newest - age) & (WINDOW - 1)];
        closest = SMALLER(closest, distances[age]);
    }
    for (int age = 0; age < recent; age++) {
        float near = nearness(closest, distances[age]);
        says[OF_RECENT * room + label_aged(past, age)] += near * near;
    }
    for (int w = NEAR_AND_NEW; w < WORKERS; w++) normalise(opinions + w * (room / LANES), groups_of(past->classes));
}
DISPATCHED(predict, (learner *self, lanes *opinions), (self, opinions))

/* How much a feature's bin says about the label: the fall in Gini impurity, less what chance would give. */
INLINE float relevance(const float *counts, int classes, int rows) {
    float within = 0, overall = 0, sizes[BINS] = {0};
    int used = 0;
    for (int c = 0; c < classes; c++) {
        float size = 0;
        for (int bin = 0; bin < BINS; bin++) {
            size += counts[c * BINS + bin];
            sizes[bin] += counts[c * BINS + bin];
        }
        overall += size * size / (float)rows;
    }
    for (int bin = 0; bin < BINS; bin++) {
        if (sizes[bin] == 0) continue;
        used++;
        for (int c = 0; c < classes; c++) within += counts[c * BINS + bin] * counts[c * BINS + bin] / sizes[bin];
    }
    float chance = 1 - overall / (float)rows;
    return LARGER(within - overall - (float)(used - 1) * chance, 0) + LEAST_RELEVANCE * chance + 1e-3f;
}

INLINE void reweigh(learner *self) {
    neighbours *state = self->state;
    const history *past = self->past;
    int rows = (int)SMALLER(past->count, RELEVANCE_ROWS), classes = (int)past->classes;
    float *stretch = (float *)state->stretch, most = 0;
    for (int g = 0; g < groups_of(past->features); g++) {
        memset(state->counts, 0, LANES * BINS * (size_t)classes * sizeof(float));
        for (int64_t t = past->count - rows; t < past->count; t++) {
            int slot = slot_of(past, t);
            lanes position = lower(higher(2 * deviations(codes_at(past, slot)[g]) + BINS / 2, all(0)), all(BINS - 1));
            whole_lanes bins = __builtin_convertvector(position, whole_lanes) + past->labels[slot] * BINS;
            for (int lane = 0; lane < LANES; lane++) state->counts[lane * classes * BINS + bins[lane]]++;
        }
        for (int lane = 0, f = g * LANES; lane < LANES; lane++, f++) {
            stretch[f] = sqrtf(relevance(state->counts + lane * classes * BINS, classes, rows));
            most = LARGER(most, stretch[f]);
        }
    }
    for (int g = 0; g < groups_of(past->features); g++) state->stretch[g] *= 127 / most;
}

INLINE void learn_body(EITHER_SET, learner *self, __attribute__((unused)) int label) {
    const history *past = self->past;
    int64_t first = past->count - 1;
    if (past->scaled_at == past->count) {
        adamant_history_encode(self->past, WINDOW);
        reweigh(self);
        first = LARGER(past->count - WINDOW, 0);
    }
    uint8_t *points = ((neighbours *)self->state)->points;
    for (int64_t t = first; t < past->count; t++)
        place(self, codes_at(past, slot_of(past, t)), points + t % WINDOW * LANES, WINDOW * LANES);
}
DISPATCHED(learn, (learner *self, int label), (self, label))

const learner_kind adamant_neighbours = {sizeof(neighbours), open_neighbours, predict, learn, 0};
