#include "optim/optimizer.h"

#define OPTIMIZERS(ROW) \
    ROW(sgd) \
    ROW(adam) \
    ROW(tonga) \
    ROW(kronecker)

#define DECLARE(optimizer) extern const dbn_optimizer dbn_##optimizer;
#define MATCH(optimizer) \
    if (!strcmp(name, dbn_##optimizer.name)) return &dbn_##optimizer;

OPTIMIZERS(DECLARE)

const dbn_optimizer *dbn_find_optimizer(const char *name) {
    OPTIMIZERS(MATCH)
    return NULL;
}
