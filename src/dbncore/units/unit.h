/* A unit type: the distribution of a unit y given its input a, p(y | a) = exp(a y - q(y) - A(a)).
 * A is the log-normaliser. Only Gaussian units have q(y) = precision y^2 / 2; otherwise q = 0. */
#pragma once
#include "simd/random.h"

/* Neighbouring units of one row. Pointers are to the row's first unit, not the span's. */
typedef struct {
    dbn_range range;
    const float *input, *log_precision;
} dbn_span;

typedef struct {
    const char *name;
    float low, high;    /* the support */
    bool one_hot;       /* a span is one variable, and cannot be divided */
    bool has_precision; /* see q above */
    float input_limit;  /* if not zero, the distribution exists only for inputs below it */
    /* Either output may be NULL, or the input itself. */
    void (*activate)(dbn_span span, dbn_key key, float *mean, float *sample);
    /* The sum of A(a) over the span. */
    double (*log_normaliser)(dbn_span span);
    /* Turns a gradient with respect to the mean into one with respect to the input. */
    void (*backward)(dbn_span span, const float *mean, float *delta);
} dbn_unit;

/* Returns NULL for an unknown name. */
const dbn_unit *dbn_find_unit(const char *name);
