/* Read the models and rows that models.py writes. Every field is a 64-bit word. */
#include <stdio.h>
#include <stdlib.h>

#include "adamant.h"

#define CHECK(condition)                                             \
    do {                                                             \
        if (condition) break;                                        \
        fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
        exit(1);                                                     \
    } while (0)

struct test_case {
    adamant_model model;
    size_t size, count;
    void *bytes;
    double *rows;
    uint64_t mask[ADAMANT_MASK_WORDS];
};

static inline void *read_block(FILE *file, size_t size) {
    void *block = malloc(size + 1);
    CHECK(block && fread(block, 1, size, file) == size);
    return block;
}

/* Replace the last case with the next one. Returns 0 at the end. */
static inline int next_case(FILE *file, struct test_case *next) {
    uint64_t sizes[2];
    free(next->bytes);
    free(next->rows);
    if (fread(sizes, sizeof sizes, 1, file) != 1) return 0;
    CHECK(fread(next->mask, sizeof next->mask, 1, file) == 1);
    next->bytes = read_block(file, (size_t)sizes[0]);
    CHECK(adamant_open(&next->model, next->bytes, (size_t)sizes[0], 0) == ADAMANT_OK);
    next->size = (size_t)sizes[0];
    next->count = (size_t)sizes[1];
    next->rows = read_block(file, next->count * next->model.feature_count * sizeof(double));
    return 1;
}

static inline const double *row_of(const struct test_case *test, size_t row) {
    return test->rows + row * test->model.feature_count;
}
