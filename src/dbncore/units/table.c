#include "units/unit.h"

#define UNITS(ROW) \
    ROW(bernoulli) \
    ROW(spin) \
    ROW(categorical) \
    ROW(gaussian) \
    ROW(exponential) \
    ROW(truncated_exponential) \
    ROW(relu)

#define DECLARE(unit) extern const dbn_unit dbn_##unit;
#define MATCH(unit) \
    if (!strcmp(name, dbn_##unit.name)) return &dbn_##unit;

UNITS(DECLARE)

const dbn_unit *dbn_find_unit(const char *name) {
    UNITS(MATCH)
    return NULL;
}
