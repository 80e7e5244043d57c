/* The path from independent units (beta = 0) to an RBM (beta = 1), which tempering and annealing
 * walk. On it every unit's input is (1 - beta) base + beta a. */
#pragma once
#include "model/layer.h"

typedef struct {
    const dbn_layer *layer;
    const float *visible_base, *hidden_base; /* the inputs at beta = 0 */
} dbn_path;

/* `to` may be `input`. */
static inline void dbn_temper(const dbn_side *side, const float *base, float beta,
                              const float *input, float *to) {
    for (size_t i = 0; i < side->size; i++) to[i] = (1 - beta) * base[i] + beta * input[i];
}

/* log f(to) - log f(from) for one visible state, where f(beta) is its unnormalised probability.
 * Leaves the hidden input tempered by `to` in `tempered`. */
static inline double dbn_log_ratio(const dbn_path *path, const float *visible,
                                   const float *hidden_input, float from, float to,
                                   float *tempered) {
    const dbn_side *hidden = &path->layer->hidden;
    const float *bias = path->layer->visible.bias;
    size_t size = path->layer->visible.size;
    vec pull = {0};
    for (size_t i = 0; i < size; i += LANES)
        pull += (load(bias + i) - load_upto(path->visible_base + i, size - i)) * load(visible + i);
    dbn_temper(hidden, path->hidden_base, from, hidden_input, tempered);
    double before = dbn_log_normaliser(hidden, dbn_upto(hidden->size), tempered);
    dbn_temper(hidden, path->hidden_base, to, hidden_input, tempered);
    double after = dbn_log_normaliser(hidden, dbn_upto(hidden->size), tempered);
    return ((double)to - from) * vec_sum(pull) + after - before;
}
