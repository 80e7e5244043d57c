#include "units/unit.h"

#define UNITS(ROW) \
    ROW(bernoulli) \
    ROW(spin) \
    ROW(categorical) \
    ROW(gaussian) \
    ROW(exponential) \
    ROW(truncated_exponential) \
    ROW(relu) \
    ROW(drelu)

#define DECLARE(unit) extern const dbn_unit dbn_##unit;
#define ADDRESS(unit) &dbn_##unit,

UNITS(DECLARE)

const dbn_unit *const dbn_units[] = {UNITS(ADDRESS) NULL};
