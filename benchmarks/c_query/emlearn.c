#include MODEL_PATH

typedef float row[FEATURES];
#include "chain.h"

static void set_reading(row *to, size_t feature, double reading) { (*to)[feature] = (float)reading; }

static unsigned answer(row *environment) { return (unsigned)network_predict(*environment, FEATURES); }
