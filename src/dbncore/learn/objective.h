/* An objective turns a batch into a gradient. A job runs a list of stages on each batch, every
 * stage feeding the next; those that only pass data on or measure it share this interface. */
#pragma once
#include "base/settings.h"
#include "model/propagate.h"

typedef struct {
    dbn_matrix targets; /* one-hot for class labels; absent without supervision */
    /* Each row's share of the batch's loss, and the same but zero for rows with no target. */
    const float *shares, *target_shares;
    uint64_t count; /* batches this replica has trained on before */
    size_t index;   /* within the epoch */
    bool unscored;  /* set by a stage that did not measure its loss on this batch */
} dbn_batch;

/* A layer's gradient, kept as its factors so that no optimiser need form the whole matrix:
 *   weights: inputs' deltas    hidden bias: bias_inputs' deltas    tail: given in full, or NULL */
typedef struct {
    dbn_matrix inputs, deltas;
    const float *bias_inputs; /* NULL for ones */
    const float *tail;
} dbn_gradient;

typedef struct dbn_objective dbn_objective;

typedef struct {
    const dbn_objective *objective;
    dbn_layer *layers;
    size_t n_layers;
    dbn_settings settings;
    bool learns;
} dbn_stage;

struct dbn_objective {
    const char *name;
    /* Takes all the memory that batches of up to `rows` will need. */
    void *(*create)(dbn_arena *arena, const dbn_stage *stage, size_t rows);
    /* Adds each row's loss to the scores, writes one gradient a layer if the stage learns, and
     * returns the next stage's input. */
    dbn_matrix (*run)(void *self, dbn_context *context, dbn_batch *batch, dbn_matrix input,
                      dbn_gradient *gradients);
};

/* Returns NULL for an unknown name. */
const dbn_objective *dbn_find_objective(const char *name);
