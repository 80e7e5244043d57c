/* A unit type: the distribution of a unit y given its input a, p(y | a) = exp(a y - q(y) - A(a)).
 * A is the log-normaliser. Gaussian units have q(y) = precision y^2 / 2, and kinked ones
 * y^2 / 2 + kink |y|; otherwise q = 0. */
#pragma once
#include "simd/random.h"

/* Neighbouring units of one row. Pointers are to the row's first unit, not the span's. It is passed
 * by address: a copy, read whole just after it is written in parts, waits for the row before. */
typedef struct {
    dbn_range range;
    const float *input, *log_precision;
} dbn_span;

typedef struct {
    const char *name;
    float low, high;    /* the support */
    bool discrete;      /* it takes only those two values */
    bool one_hot;       /* a span is one variable, and cannot be divided */
    bool has_precision; /* see q above */
    bool lacks_energy;  /* its formulas are approximate, and define no probability */
    float input_limit;  /* if not zero, the distribution exists only for inputs below it */

    /* For a new layer. */
    double gain;          /* scales random weights, to offset a shallow slope */
    double resting_input; /* of a unit that nothing drives */
    double head_start;    /* over that, for a type that stops learning when its input is low */
    double (*input_for_mean)(double mean); /* roughly */

    /* Either output may be NULL, or the input itself. */
    void (*activate)(const dbn_span *span, dbn_key key, float *mean, float *sample);
    /* The sum of A(a) over the span. */
    double (*log_normaliser)(const dbn_span *span);
    /* Turns a gradient with respect to the mean into one with respect to the input. */
    void (*backward)(const dbn_span *span, const float *mean, float *delta);
    /* Of a kinked type alone: the mean of |y|. */
    void (*mean_sizes)(const dbn_span *span, float *sizes);
} dbn_unit;

static inline bool dbn_is_kinked(const dbn_unit *type) { return type->mean_sizes; }

/* A kinked unit keeps its kink as a Gaussian does its precision, so that q is linear in that too.
 */
#define DBN_KINK_SCALE 4.0f
DBN_INLINE vec dbn_kink(vec precision) { return DBN_KINK_SCALE * (precision - 1); }

/* Every type, and then NULL. */
extern const dbn_unit *const dbn_units[];
