#include <libsvm/svm.h>

typedef struct svm_node row[FEATURES + 1];
#include "chain.h"

static struct svm_model *model;

__attribute__((constructor)) static void start(void) { model = svm_load_model(MODEL_PATH); }

static void set_reading(row *to, size_t feature, double reading) {
    (*to)[feature] = (struct svm_node){(int)feature + 1, reading};
    (*to)[FEATURES].index = -1;
}

static unsigned answer(row *environment) { return (unsigned)svm_predict(model, *environment); }
