/* Backpropagation through mean-field layers. The last layer predicts the batch's targets, or with
 * "reconstruct" the input itself. Dropout is inverted, so prediction needs no rescaling. */
#include "learn/prediction.h"

#define SETTINGS(FIELD) \
    FIELD(float, dropout) \
    FIELD(float, input_dropout) \
    FIELD(float, label_smoothing) \
    FIELD(bool, reconstruct)
typedef DBN_STRUCT(SETTINGS) settings;

typedef struct {
    dbn_response hidden;
    dbn_matrix deltas;
    float dropout; /* on the layer's input */
    dbn_matrix thinned;
} level;

typedef struct {
    const dbn_layer *layers;
    size_t last;
    level *levels;
    dbn_predictor output;
    float smoothing;
    bool reconstruct, learns;
} backprop;

static void *create(dbn_arena *arena, const dbn_stage *stage, size_t rows) {
    const settings *given = stage->settings;
    size_t last = stage->n_layers - 1;
    backprop *self = DBN_NEW(arena, backprop, 1);
    *self = (backprop){.layers = stage->layers,
                       .last = last,
                       .levels = DBN_NEW(arena, level, stage->n_layers),
                       .output = dbn_predictor_new(arena, &stage->layers[last], rows),
                       .smoothing = given->label_smoothing,
                       .reconstruct = given->reconstruct,
                       .learns = stage->learns};
    for (size_t i = 0; i <= last; i++) {
        const dbn_layer *layer = &stage->layers[i];
        level *level = &self->levels[i];
        level->dropout = i ? given->dropout : given->input_dropout;
        if (level->dropout) level->thinned = dbn_matrix_new(arena, rows, layer->visible.size);
        if (i == last) break;
        level->hidden = dbn_mean_only(dbn_response_new(arena, rows, &layer->hidden));
        level->deltas = dbn_matrix_new(arena, rows, layer->hidden.size);
    }
    return self;
}

static void drop(backprop *self, dbn_context *context, dbn_key key, size_t i, dbn_matrix from,
                 dbn_matrix to) {
    float chance = self->levels[i].dropout;
    dbn_mask(context, &self->layers[i].visible, dbn_subkey(key, i), chance, 1 / (1 - chance), from,
             to);
}

static dbn_matrix run(void *state, dbn_context *context, dbn_batch *batch, dbn_matrix input,
                      dbn_gradient *gradients) {
    backprop *self = state;
    size_t rows = input.rows;
    dbn_key masks = dbn_next_key(context);
    dbn_goal goal = {self->reconstruct ? input : batch->targets,
                     self->reconstruct ? batch->row_weights : batch->target_weights,
                     self->smoothing, true};
    for (size_t i = 0; i <= self->last; i++) {
        level *level = &self->levels[i];
        if (level->dropout) {
            drop(self, context, masks, i, input, level->thinned);
            input = dbn_top(level->thinned, rows);
        }
        if (i == self->last) break;
        dbn_up(context, &self->layers[i], input, level->hidden);
        gradients[i] = (dbn_gradient){.inputs = input, .deltas = dbn_top(level->deltas, rows)};
        input = dbn_top(level->hidden.mean, rows);
    }
    gradients[self->last] = dbn_predict(context, &self->output, input, goal);
    for (size_t i = self->last; self->learns && i > 0; i--) {
        dbn_matrix deltas = gradients[i - 1].deltas;
        dbn_through_weights(context, &self->layers[i], gradients[i].deltas, deltas);
        if (self->levels[i].dropout) drop(self, context, masks, i, deltas, deltas);
        dbn_through_units(context, &self->layers[i - 1].hidden, self->levels[i - 1].hidden, deltas);
    }
    /* A stage above takes the first hidden layer: the rest is this one's temporary head. */
    return dbn_top(self->last ? self->levels[0].hidden.mean : self->output.output.mean, rows);
}

const dbn_objective dbn_backprop = {"backprop", DBN_SCHEMA(SETTINGS), create, run, NULL};
