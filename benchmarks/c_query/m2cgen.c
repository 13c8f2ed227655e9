#include MODEL_PATH

typedef double row[FEATURES];
#include "chain.h"

static void set_reading(row *to, size_t feature, double reading) { (*to)[feature] = reading; }

/* m2cgen gives a value for each pair of classes, and leaves the vote to its caller. */
static unsigned answer(row *environment) {
    double pairs[CLASSES * (CLASSES - 1) / 2], *pair = pairs;
    unsigned votes[CLASSES] = {0}, best = 0;
    score(*environment, pairs);
    for (unsigned first = 0; first < CLASSES; first++)
        for (unsigned second = first + 1; second < CLASSES; second++) votes[*pair++ > 0 ? first : second]++;
    for (unsigned rival = 1; rival < CLASSES; rival++)
        if (votes[rival] > votes[best]) best = rival;
    return best;
}
