/* y real, with energy d^2 y^2 - a y. The precision is 2 d^2 (the paper prints d^2). */
#include "units/elementwise.h"

DBN_INLINE vec mean_of(units u) { return u.input / u.precision; }

DBN_INLINE vec sample_of(units u, vec mean) {
    return mean + vec_normal(u.key, u.first) / vec_sqrt(u.precision);
}

DBN_INLINE normaliser log_normaliser_of(units u) {
    return (normaliser){.plain = 0.5f * u.input * mean_of(u) +
                                 0.5f * vec_log(6.28318531f / u.precision)};
}

DBN_INLINE vec slope_of(units u, vec mean) { return 1 / u.precision; }

static double input_for_mean(double mean) { return mean; }

const dbn_unit dbn_gaussian = {.name = "gaussian",
                               .low = -INFINITY,
                               .high = INFINITY,
                               .has_precision = true,
                               .gain = 1,
                               DBN_ELEMENTWISE};
