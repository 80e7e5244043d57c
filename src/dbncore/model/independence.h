/* Independence moves (Tierney 1994) between an RBM's modes, which Gibbs steps never cross. A chain
 * at v proposes v' from the layer's mixture q, and accepts it with probability
 * min(1, p(v') q(v) / (p(v) q(v'))). That keeps p exactly, so a poor q costs only time. */
#pragma once
#include "model/mixture.h"

typedef struct {
    dbn_mixture mixture;
    dbn_matrix proposal, hidden_input, mixture_input;
    float *accepted; /* for each chain, a running acceptance rate */
} dbn_independence_sampler;

/* NULL if the layer has no mixture. The rates of `persistent` chains are kept between jobs. */
dbn_independence_sampler *dbn_independence_sampler_new(dbn_arena *arena, const dbn_layer *layer,
                                                       size_t rows, bool persistent);

/* Whether the chains accept enough moves to repay trying at every step. */
bool dbn_independence_moves_pay(const dbn_independence_sampler *sampler);

/* Tries one move from each row of `visible`, and keeps its `hidden_input` up to date. */
void dbn_independence_move(dbn_context *context, const dbn_independence_sampler *sampler,
                           const dbn_layer *layer, dbn_matrix observed, dbn_matrix visible,
                           dbn_matrix hidden_input);
