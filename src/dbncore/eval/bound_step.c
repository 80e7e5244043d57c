/* One directed layer's term of a DBN's variational bound: draws h from Q(h | x) through the first
 * layer, scores log P(x | h) - log Q(h | x) with the second, and passes h on. */
#include "learn/objective.h"

typedef struct {
    const dbn_layer *recognition, *generation;
    dbn_response above;
    dbn_matrix below;
} bound_step;

static void check_stage(dbn_check *check, const dbn_stage *stage) {
    dbn_require_layers(check, stage->n_layers, 2, 2);
    dbn_require_stack(check, stage->layers, 1);
    dbn_require_mirror(check, stage->layers, stage->layers + 1);
}

static void *create(dbn_arena *arena, const dbn_stage *stage, size_t rows) {
    const dbn_layer *layer = stage->layers;
    bound_step *self = DBN_NEW(arena, bound_step, 1);
    *self = (bound_step){layer, layer + 1,
                         dbn_sample_only(dbn_response_new(arena, rows, &layer->hidden)),
                         dbn_matrix_new(arena, rows, layer->visible.size)};
    return self;
}

static dbn_matrix run(void *state, dbn_context *context, dbn_batch *batch, dbn_matrix input,
                      dbn_gradient *gradients) {
    bound_step *self = state;
    const dbn_unit_layer *upper = &self->recognition->hidden, *lower = &self->generation->hidden;
    dbn_matrix sample = dbn_top(self->above.sample, input.rows);
    dbn_up(context, self->recognition, input, dbn_input_only(self->above.input));
    dbn_key key = dbn_next_key(context);
    for (size_t r = 0; r < input.rows; r++)
        dbn_activate(upper, dbn_upto(upper->size), dbn_row(self->above.input, r),
                     dbn_content_key(key, dbn_row(input, r), input.cols), NULL, dbn_row(sample, r));
    dbn_up(context, self->generation, sample, dbn_input_only(self->below));
    for (size_t r = 0; r < input.rows; r++)
        dbn_own(context)->scores[r] +=
            dbn_log_probability(lower, dbn_upto(lower->size), dbn_row(self->below, r),
                                dbn_row(input, r)) -
            dbn_log_probability(upper, dbn_upto(upper->size), dbn_row(self->above.input, r),
                                dbn_row(sample, r));
    return sample;
}

const dbn_objective dbn_bound_step = {"bound_step", DBN_NO_SETTINGS, check_stage, create, run, NULL,
                                      false};
