/* Centred gradients (Montavon and Mueller 2012). With running data means mu and nu, and
 * D[.] = model mean - data mean:
 *     dW = D[(v - mu)(h - nu)']     db = D[v] - dW nu     dc = D[h] - dW' mu
 * The model is the ordinary one; only the direction of the step differs. */
#pragma once
#include "learn/objective.h"

typedef struct {
    float *visible_mean, *hidden_mean;
    float *batch_mean, *bias_inputs, *visible_weights;
} dbn_centring;

dbn_centring *dbn_centring_new(dbn_arena *arena, const dbn_layer *layer, size_t rows);

/* Rewrites a contrastive gradient, whose factors hold the data rows, then the model rows, and have
 * room for one more. `signed_weights` has an entry for each; `tail` gets the visible bias. */
void dbn_centre(dbn_context *context, const dbn_centring *centring, const dbn_batch *batch,
                dbn_matrix data_hidden, const float *signed_weights, dbn_gradient *gradient,
                float *tail);
