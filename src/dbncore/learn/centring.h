/* Centred gradients (Montavon and Mueller 2012). With running data means mu and nu, and
 * D[.] = model mean - data mean:
 *     dW = D[(v - mu)(h - nu)']     db = D[v] - dW nu     dc = D[h] - dW' mu
 * The model is the ordinary one; only the direction of the step differs.
 *
 * An optimiser that rescales each parameter's step would break the balance between dW and the terms
 * that offset it. For one of those the biases get plain D[v] and D[h], and are offset afterwards by
 * the step that the weights really took. */
#pragma once
#include "learn/objective.h"

typedef struct {
    const dbn_layer *layer;
    bool offsets_afterwards;
    dbn_matrix hidden_pull, visible_pull; /* W' mu and W nu: before the step, then after it */
    float *visible_mean, *hidden_mean;
    float *batch_mean, *bias_inputs, *visible_weights;
} dbn_centring;

dbn_centring *dbn_centring_new(dbn_arena *arena, const dbn_layer *layer, bool offsets_afterwards,
                               size_t rows);

/* Rewrites a contrastive gradient, whose factors hold the data rows, then the model rows, and have
 * room for one more. `signed_weights` has an entry for each; `tail` gets the visible bias. */
void dbn_centre(dbn_context *context, const dbn_centring *centring, const dbn_batch *batch,
                dbn_matrix data_hidden, const float *signed_weights, dbn_gradient *gradient,
                float *tail);

void dbn_offset_biases(dbn_context *context, const dbn_centring *centring);
