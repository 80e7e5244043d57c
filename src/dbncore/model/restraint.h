/* What holds a layer's weights back in training: penalties, and weights fixed at zero. Hidden units
 * on the whole real line could trade weights for spread, so theirs count as if their variance
 * were 1. */
#pragma once
#include "base/settings.h"

#define DBN_RESTRAINT_SETTINGS(FIELD) \
    FIELD(float, l1)         /* times the sum of the weights' sizes */ \
    FIELD(float, l1_squared) /* times each hidden unit's such sum, squared, over 2 n_visible */ \
    FIELD(float, activity)   /* the mean that each hidden unit is drawn to */ \
    FIELD(float, activity_pull) \
    FIELD(dbn_floats, mask) /* laid out as the weights, 0 for one that is fixed; or a single 1 */
typedef DBN_STRUCT(DBN_RESTRAINT_SETTINGS) dbn_restraint;

extern const dbn_schema dbn_restraint_schema;
