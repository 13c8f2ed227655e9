#include <floatfann.h>

typedef fann_type row[FEATURES];
#include "chain.h"

static struct fann *network;

__attribute__((constructor)) static void start(void) { network = fann_create_from_file(MODEL_PATH); }

static void set_reading(row *to, size_t feature, double reading) { (*to)[feature] = (fann_type)reading; }

static unsigned answer(row *environment) {
    const fann_type *outputs = fann_run(network, *environment);
    unsigned best = 0;
    for (unsigned output = 1; output < CLASSES; output++)
        if (outputs[output] > outputs[best]) best = output;
    return best;
}
