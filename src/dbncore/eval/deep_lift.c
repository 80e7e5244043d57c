/* Passes on each input's share in a weighted sum of the last layer's inputs, beside that sum for
 * the "reference" row. The weights are the batch's targets.
 *
 * This is DeepLIFT (Shrikumar, Greenside and Kundaje 2017). Each hidden unit stands in for the line
 * from its state on the reference to its state on this row, so the shares add up exactly. */
#include <math.h>

#include "learn/objective.h"

#define SETTINGS(FIELD) FIELD(dbn_floats, reference)
typedef DBN_STRUCT(SETTINGS) settings;

#define MIN_CHANGE 1e-5f /* of a unit's input, below which its slope would be rounding error */

typedef struct {
    dbn_response own, usual; /* of the layer's hidden units, on the rows and on the reference */
    dbn_matrix pull;         /* the sum's slope in the layer's visible units */
} level;

typedef struct {
    const dbn_layer *layers;
    size_t last;
    level *levels;
    dbn_matrix reference;
    const float *given;
} deep_lift;

static void check_stage(dbn_check *check, const dbn_stage *stage) {
    const settings *given = stage->settings;
    size_t width = check->width;
    dbn_require_size(check, "the size of the reference", given->reference.count, width);
    dbn_require_stack(check, stage->layers, stage->n_layers);
    dbn_require_targets(check, check->width);
    check->width = width;
}

static void *create(dbn_arena *arena, const dbn_stage *stage, size_t rows) {
    const settings *given = stage->settings;
    deep_lift *self = DBN_NEW(arena, deep_lift, 1);
    *self = (deep_lift){stage->layers, stage->n_layers - 1, DBN_NEW(arena, level, stage->n_layers),
                        dbn_matrix_new(arena, 1, given->reference.count), given->reference.values};
    for (size_t i = 0; i < stage->n_layers; i++) {
        const dbn_layer *layer = &stage->layers[i];
        self->levels[i] = (level){dbn_mean_only(dbn_response_new(arena, rows, &layer->hidden)),
                                  dbn_mean_only(dbn_response_new(arena, 1, &layer->hidden)),
                                  dbn_matrix_new(arena, rows, layer->visible.size)};
    }
    return self;
}

static void through_lines(const level *below, dbn_matrix pull) {
    const float *usual_input = below->usual.input.data, *usual_mean = below->usual.mean.data;
    for (size_t r = 0; r < pull.rows; r++) {
        const float *input = dbn_row(below->own.input, r), *mean = dbn_row(below->own.mean, r);
        for (size_t c = 0; c < pull.cols; c++) {
            float change = input[c] - usual_input[c];
            dbn_row(pull, r)[c] *=
                fabsf(change) > MIN_CHANGE ? (mean[c] - usual_mean[c]) / change : 0;
        }
    }
}

static dbn_matrix run(void *state, dbn_context *context, dbn_batch *batch, dbn_matrix input,
                      dbn_gradient *gradients) {
    const deep_lift *self = state;
    dbn_matrix own = input, usual = self->reference, pull = batch->targets;
    memcpy(usual.data, self->given, usual.cols * sizeof *usual.data);
    for (size_t i = 0; i < self->last; i++) {
        const level *level = &self->levels[i];
        dbn_up(context, &self->layers[i], own, level->own);
        dbn_up(context, &self->layers[i], usual, level->usual);
        own = dbn_top(level->own.mean, input.rows), usual = level->usual.mean;
    }
    for (size_t i = self->last + 1; i--;) {
        dbn_through_weights(context, &self->layers[i], dbn_top(pull, input.rows),
                            self->levels[i].pull);
        pull = dbn_top(self->levels[i].pull, input.rows);
        if (i) through_lines(&self->levels[i - 1], pull);
    }
    for (size_t r = 0; r < input.rows; r++)
        for (size_t c = 0; c < input.cols; c++)
            dbn_row(pull, r)[c] *= dbn_row(input, r)[c] - self->given[c];
    return pull;
}

const dbn_objective dbn_deep_lift = {
    "deep_lift", DBN_SCHEMA(SETTINGS), check_stage, create, run, NULL, false};
