/* Replays an untidy stream through every learner and vote, and prints a hash of all the probabilities. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ensemble.h"

enum { ROWS = 5000, FEATURES = 24, CLASSES = 16 };

static double rows[ROWS][FEATURES];
static int32_t labels[ROWS], predictions[ROWS];
static float probabilities[ROWS][CLASSES];

static int draw(int count) {
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (int)((seed >> 33) % (uint64_t)count);
}

int main(void) {
    for (int t = 0; t < ROWS; t++) {
        labels[t] = draw(2 + t / 500);
        for (int f = 0; f < FEATURES; f++) {
            double reading = draw(1000) + 300 * ((labels[t] + t / 2000) * f % 5);
            rows[t][f] = f > 4 + t / 100 || !draw(20) ? NAN : draw(200) ? reading : 1e300;
        }
        rows[t][3] = t > 50 && labels[t] % 3 ? INFINITY : NAN;
    }
    const adamant_learner_plan learners[] = {
        {ADAMANT_LEARNER_BAYES, ADAMANT_RULE_DDM, 1, 200, 1, 1, 1},
        {ADAMANT_LEARNER_TREES, ADAMANT_RULE_SEQUENTIAL, 1, 2000, 1, 0, 0},
        {ADAMANT_LEARNER_LABELS, ADAMANT_RULE_SEQUENTIAL, 3, 0, 0, 0, 0},
        {ADAMANT_LEARNER_LINEAR, ADAMANT_RULE_SEQUENTIAL, 3, 0, 0, 0, 0},
        {ADAMANT_LEARNER_NEIGHBOURS, ADAMANT_RULE_SEQUENTIAL, 4, 0, 0, 0, 0},
    };
    for (int vote = ADAMANT_VOTE_STACKED; vote <= ADAMANT_VOTE_MAJORITY; vote++) {
        int is_majority = vote == ADAMANT_VOTE_MAJORITY, right = 0;
        adamant_ensemble_plan plan = {vote, 0.01, 0.1, 0.01, 200, is_majority ? 1 : 12, 2048, 8, FEATURES, CLASSES,
                                      is_majority ? 2 : 5};
        adamant_ensemble *ensemble = adamant_ensemble_create(&plan, learners);
        adamant_ensemble_run(ensemble, &rows[0][0], labels, ROWS, 3, predictions, &probabilities[0][0], NULL);
        adamant_ensemble_destroy(ensemble);
        uint32_t hash = 0, bits;
        for (int t = 0; t < ROWS; t++) {
            right += predictions[t] == labels[t];
            for (int c = 0; c < CLASSES; c++) {
                memcpy(&bits, &probabilities[t][c], sizeof bits);
                hash = (hash ^ bits) * 16777619u;
            }
        }
        printf("%d %08x\n", right, (unsigned)hash);
    }
    return 0;
}
