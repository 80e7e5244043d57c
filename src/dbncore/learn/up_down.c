/* The contrastive wake-sleep algorithm of Hinton, Osindero and Teh (2006).
 *
 * The stage's layers are the recognition layers from the bottom up, the generative layers in the
 * same order (each facing down), and the top RBM. The loss is the wake phase's -log p(x | h)
 * summed over the directed layers, plus the top RBM's own. */
#include "learn/append_label.h"
#include "learn/contrastive.h"
#include "learn/prediction.h"

typedef dbn_contrastive_settings settings; /* of the top RBM */

typedef struct {
    dbn_predictor recognition, generation;
    dbn_matrix awake;  /* the layer above, sampled from the data */
    dbn_matrix asleep; /* the layer below, sampled from the model */
} level;

typedef struct {
    size_t depth;
    level *levels;
    void *top;
    dbn_matrix top_visible, dream;
} up_down;

static void *create(dbn_arena *arena, const dbn_stage *stage, size_t rows) {
    size_t depth = stage->n_layers / 2;
    dbn_stage top = {&dbn_contrastive, &stage->layers[2 * depth], 1, stage->settings, true, NULL};
    up_down *self = DBN_NEW(arena, up_down, 1);
    *self =
        (up_down){depth, DBN_NEW(arena, level, depth), dbn_contrastive.create(arena, &top, rows),
                  dbn_matrix_new(arena, rows, top.layers->visible.size),
                  dbn_matrix_new(arena, rows, stage->layers[depth - 1].hidden.size)};
    for (size_t i = 0; i < depth; i++) {
        const dbn_layer *upward = &stage->layers[i];
        self->levels[i] = (level){dbn_predictor_new(arena, upward, rows),
                                  dbn_predictor_new(arena, &stage->layers[depth + i], rows),
                                  dbn_matrix_new(arena, rows, upward->hidden.size),
                                  dbn_matrix_new(arena, rows, upward->visible.size)};
    }
    return self;
}

/* Samples through one direction, and teaches the other direction to undo it. */
static dbn_gradient sample_and_teach(dbn_context *context, const dbn_predictor *sampler,
                                     const dbn_predictor *pupil, dbn_matrix sample, dbn_goal goal) {
    dbn_up(context, sampler->layer, goal.targets,
           (dbn_response){.input = sample, .sample = sample});
    return dbn_predict(context, pupil, dbn_top(sample, goal.targets.rows), goal);
}

static dbn_matrix run(void *state, dbn_context *context, dbn_batch *batch, dbn_matrix input,
                      dbn_gradient *gradients) {
    up_down *self = state;
    size_t depth = self->depth, rows = input.rows;
    dbn_goal goal = {.targets = input, .row_weights = batch->row_weights, .scored = true};
    for (size_t i = 0; i < depth; i++) {
        level *level = &self->levels[i];
        gradients[depth + i] =
            sample_and_teach(context, &level->recognition, &level->generation, level->awake, goal);
        goal.targets = dbn_top(level->awake, rows);
    }

    dbn_gradient *top = &gradients[2 * depth];
    dbn_matrix joined =
        dbn_join_label(context, batch, goal.targets, self->dream.cols, self->top_visible);
    dbn_matrix code = dbn_contrastive.run(self->top, context, batch, joined, top);

    /* The chain's last visible sample, without its label. */
    goal.targets = dbn_join_label(context, batch, dbn_rows(top->inputs, rows, rows),
                                  self->dream.cols, self->dream);
    goal.scored = false;
    for (size_t i = depth; i-- > 0;) {
        level *level = &self->levels[i];
        gradients[i] =
            sample_and_teach(context, &level->generation, &level->recognition, level->asleep, goal);
        goal.targets = dbn_top(level->asleep, rows);
    }
    return code;
}

static void after_step(void *state, dbn_context *context) {
    dbn_contrastive.after_step(((up_down *)state)->top, context);
}

const dbn_objective dbn_up_down = {"up_down", DBN_SCHEMA(DBN_CONTRASTIVE_SETTINGS), create, run,
                                   after_step};
