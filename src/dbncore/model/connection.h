/* What joins a layer's visible and hidden units. Every product with the weights, and every step on
 * them, goes through it, so objectives and optimisers know neither their precision nor their
 * structure. */
#pragma once
#include "model/context.h"
#include "model/layer.h"

/* A layer's gradient, kept as its factors so that no optimiser need form the whole matrix:
 *   weights: inputs' deltas    hidden bias: bias_inputs' deltas    tail: given in full, or NULL */
typedef struct {
    dbn_matrix inputs, deltas;
    const float *bias_inputs; /* NULL for ones */
    const float *tail;
    const float *hidden_variances; /* for a regularizer to measure weights by; NULL for ones */
} dbn_gradient;

/* Consecutive parameters of one layer, a whole number of vectors of them. */
typedef struct {
    size_t offset, count;
    const float *gradient;
    bool decays;     /* weights do; biases and the units' parameters do not */
    size_t upcoming; /* the offset of a later run, which is worth fetching now */
} dbn_run;

/* An optimiser's step on one run. */
typedef struct {
    void (*apply)(const void *argument, const dbn_run *run);
    const void *argument;
    const float *state[2]; /* its arrays by parameter, for a connection to fetch early; or NULL */
} dbn_rule;

/* out = bias + from x weights, over this thread's region of `out`. `bias` may be NULL. */
typedef void (*dbn_pass)(dbn_context *context, const dbn_layer *layer, dbn_matrix from,
                         const float *bias, dbn_region own, dbn_matrix out);

/* Every thread of a team makes each call, and the caller supplies the barrier that follows. */
struct dbn_connection {
    const char *name;
    dbn_pass up, down;
    /* Hands the weights' gradient to the rule, a cache-sized tile at a time. It is NULL for a
     * connection that only evaluates. */
    void (*update)(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                   const dbn_rule *rule);
    /* weights = keep x weights + scale x gradient, which needs no tile. */
    void (*descend)(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                    float keep, float scale);

    /* Returns the layer's `state`, once the job's matrices exist. NULL if it needs none. */
    void *(*create)(dbn_arena *arena, const dbn_layer *layer, size_t threads);
    /* Catches up with weights that changed outside `update` and `descend`; or NULL. */
    void (*renew)(dbn_context *context, const dbn_layer *layer);
    bool is_sparse;   /* reads context->sparse_batch, so it must be a job's first layer */
    bool reads_bytes; /* in its passes, and not the weights themselves */
    /* Fills so many zeroed floats with a form of fixed weights that outlives the job; or NULL. */
    size_t (*prepared_size)(const dbn_layer *layer);
    void (*prepare)(const dbn_layer *layer, float *buffer);
};

extern const dbn_connection dbn_dense;

/* Returns NULL for an unknown name. */
const dbn_connection *dbn_find_connection(const char *name);

/* Whole rows keep the processor from fetching ahead into another thread's weights, which is worth
 * more than a copy in bytes that passes between cores. */
static inline bool dbn_cuts_columns(const dbn_context *context, const dbn_layer *layer) {
    return !layer->connection->reads_bytes && !context->keeps_rows &&
           dbn_splits_columns(context, &layer->hidden, 1);
}

/* This thread's part of the weights. */
static inline dbn_region dbn_own_weights(const dbn_context *context, const dbn_layer *layer) {
    dbn_region own = {dbn_upto(layer->visible.size), dbn_upto(layer->hidden.size)};
    if (dbn_cuts_columns(context, layer)) own.cols = dbn_part(context->team, own.cols.end, DBN_PAD);
    else own.rows = dbn_part(context->team, own.rows.end, DBN_PAD);
    return own;
}
