/* A layer: two sides and the connection between them, as views on one flat buffer.
 *
 *   weights                 visible.size rows of dbn_stride(hidden.size)
 *   hidden bias             one more such row: a neuron's bias is its last incoming weight
 *   visible bias            \
 *   visible log-precision    > the tail, each part padded
 *   hidden log-precision    /
 */
#pragma once
#include "model/restraint.h"
#include "model/side.h"

typedef struct dbn_connection dbn_connection;

typedef struct dbn_layer {
    dbn_side visible, hidden;
    const dbn_connection *connection;
    void *state; /* the connection's own */
    dbn_matrix weights;
    const dbn_restraint *restraint;  /* or NULL */
    const struct dbn_layer *mixture; /* over the visible units, for chains to jump by; or NULL */
} dbn_layer;

/* Minus the free energy: the log-probability of a visible state before normalising. */
static inline double dbn_log_marginal(const dbn_layer *layer, const float *visible,
                                      const float *hidden_input) {
    const dbn_side *own = &layer->visible, *hidden = &layer->hidden;
    return dbn_log_weight(own, dbn_upto(own->size), own->bias, visible) +
           dbn_log_normaliser(hidden, dbn_upto(hidden->size), hidden_input);
}

/* Where the tail's parts begin within it. */
typedef struct {
    size_t visible_precision, hidden_precision, size;
} dbn_tail;

static inline dbn_tail dbn_tail_of(const dbn_layer *layer) {
    size_t visible = dbn_padded(layer->visible.size);
    return (dbn_tail){visible, 2 * visible, 2 * visible + dbn_padded(layer->hidden.size)};
}

static inline size_t dbn_tail_offset(const dbn_layer *layer) {
    return (layer->visible.size + 1) * dbn_stride(layer->hidden.size);
}

static inline size_t dbn_layer_size(const dbn_layer *layer) {
    return dbn_tail_offset(layer) + dbn_tail_of(layer).size;
}

static inline void dbn_layer_bind(dbn_layer *layer, float *buffer) {
    size_t rows = layer->visible.size, cols = layer->hidden.size;
    float *tail = buffer + dbn_tail_offset(layer);
    layer->weights = (dbn_matrix){buffer, rows, cols, dbn_stride(cols)};
    layer->hidden.bias = buffer + rows * dbn_stride(cols);
    layer->visible.bias = tail;
    layer->visible.log_precision = tail + dbn_tail_of(layer).visible_precision;
    layer->hidden.log_precision = tail + dbn_tail_of(layer).hidden_precision;
}
