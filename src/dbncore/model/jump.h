/* Jumps between an RBM's modes, which Gibbs steps never cross. A chain at v proposes v' from the
 * layer's mixture q, and accepts it with chance min(1, p(v') q(v) / (p(v) q(v'))). That keeps p
 * exactly, so a poor q costs only time. */
#pragma once
#include "model/mixture.h"

typedef struct {
    const dbn_layer *layer;
    dbn_mixture mixture;
    dbn_matrix proposal, hidden_input, mixture_input;
    float *accepted; /* for each chain, a running share of its jumps */
} dbn_jumps;

/* NULL if the layer has no mixture. The shares of `persistent` chains are kept between jobs. */
dbn_jumps *dbn_jumps_new(dbn_arena *arena, const dbn_layer *layer, size_t rows, bool persistent);

/* Whether the chains accept enough jumps to repay trying at every step. */
bool dbn_jumps_pay(const dbn_jumps *jumps);

/* Tries one jump from each row of `visible`, and keeps its `hidden_input` up to date. */
void dbn_jump(dbn_context *context, const dbn_jumps *jumps, dbn_matrix observed, dbn_matrix visible,
              dbn_matrix hidden_input);
