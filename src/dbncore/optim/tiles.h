/* Forms a gradient from its factors a cache-sized tile at a time, and hands it to a rule. */
#pragma once
#include "optim/optimizer.h"

/* Consecutive parameters of one layer, a whole number of vectors of them. */
typedef struct {
    size_t offset, count;
    const float *gradient;
    bool decays; /* weights do; biases and precisions do not */
} dbn_run;

typedef void (*dbn_rule)(const void *argument, dbn_run run);

typedef struct {
    float *tiles, *ones;
    size_t tile_size;
} dbn_tiler;

/* Call after the stage's objective has been created. */
dbn_tiler dbn_tiler_new(dbn_arena *arena, const dbn_stage *stage, size_t threads);

/* This thread's share of the weights. */
dbn_region dbn_own_weights(const dbn_context *context, const dbn_layer *layer);

/* The product that gives a region of the weights' gradient; the caller sets its output. */
dbn_product dbn_gradient_product(dbn_context *context, const dbn_gradient *gradient,
                                 dbn_region region);

void dbn_bias_gradient(const dbn_tiler *tiler, dbn_context *context, const dbn_gradient *gradient,
                       dbn_range cols, float *out);

/* Each applies the rule to this thread's share of that part of the layer. */
void dbn_visit_weights(const dbn_tiler *tiler, dbn_context *context, const dbn_layer *layer,
                       const dbn_gradient *gradient, dbn_rule rule, const void *argument);
void dbn_visit_bias(const dbn_tiler *tiler, dbn_context *context, const dbn_layer *layer,
                    const dbn_gradient *gradient, dbn_rule rule, const void *argument);
void dbn_visit_tail(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                    dbn_rule rule, const void *argument);

/* One kept array the size of each layer. */
float **dbn_keep_per_parameter(dbn_arena *arena, const dbn_stage *stage, const char *name);
