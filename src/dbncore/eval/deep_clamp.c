/* Samples a DBN given some of its columns; NaN marks the free ones. The layers are as for up_down.
 *
 * The first half of the "steps" alternates upward and downward passes, which finds states that
 * explain the fixed columns but is only approximate. The second half is a Metropolis-Hastings chain
 * whose target is the exact conditional: it proposes a top Gibbs step or independence move and a
 * fresh downward pass, and accepts by the likelihood ratio of the fixed columns. */
#include <math.h>

#include "learn/objective.h"
#include "model/chain.h"

#define SETTINGS(FIELD) \
    FIELD(size_t, steps) \
    FIELD(bool, fixed_label)
typedef DBN_STRUCT(SETTINGS) settings;

typedef struct {
    const dbn_layer *recognition, *generation;
    size_t depth, steps;
    dbn_chain chain;
    dbn_matrix *levels; /* the visible units, then each hidden layer below the top */
    dbn_matrix top, proposal, top_observed, bottom_input, kept_input;
    double *log_likelihood;
    bool fixed_label;
} deep_clamp;

static void check_stage(dbn_check *check, const dbn_stage *stage) {
    const settings *given = stage->settings;
    DBN_REQUIRE(check, stage->n_layers >= 3 && stage->n_layers % 2,
                "the number of layers must be odd and at least 3, not %zu", stage->n_layers);
    size_t depth = stage->n_layers / 2;
    const dbn_layer *layers = stage->layers, *top = &layers[2 * depth];
    dbn_require_stack(check, layers, depth);
    for (size_t i = 0; i < depth; i++) dbn_require_mirror(check, &layers[i], &layers[depth + i]);

    /* A label that is not fixed needs no targets. */
    if (given->fixed_label || check->width > top->visible.size) dbn_require_joined(check, top);
    check->width = layers->visible.size;
}

static void *create(dbn_arena *arena, const dbn_stage *stage, size_t rows) {
    const settings *given = stage->settings;
    size_t depth = stage->n_layers / 2;
    const dbn_layer *layers = stage->layers, *top = &layers[2 * depth];
    deep_clamp *self = DBN_NEW(arena, deep_clamp, 1);
    *self = (deep_clamp){.recognition = layers,
                         .generation = layers + depth,
                         .depth = depth,
                         .steps = given->steps,
                         .chain = dbn_chain_new(arena, top, DBN_UNTEMPERED, rows, false),
                         .levels = DBN_NEW(arena, dbn_matrix, depth + 1),
                         .top = dbn_matrix_new(arena, rows, top->visible.size),
                         .proposal = dbn_matrix_new(arena, rows, top->visible.size),
                         .top_observed = dbn_matrix_new(arena, rows, top->visible.size),
                         .bottom_input = dbn_matrix_new(arena, rows, layers->visible.size),
                         .kept_input = dbn_matrix_new(arena, rows, layers->visible.size),
                         .log_likelihood = DBN_NEW(arena, double, rows),
                         .fixed_label = given->fixed_label};
    self->chain.independence = dbn_independence_sampler_new(arena, top, rows, false);
    self->levels[0] = dbn_matrix_new(arena, rows, layers->visible.size);
    for (size_t i = 0; i < depth; i++)
        self->levels[i + 1] = dbn_matrix_new(arena, rows, layers[i].hidden.size);
    return self;
}

static dbn_matrix draw(dbn_context *context, const dbn_layer *layer, dbn_matrix from,
                       dbn_matrix to) {
    dbn_up(context, layer, from, (dbn_response){.input = to, .sample = to});
    return dbn_top(to, from.rows);
}

static void go_up(deep_clamp *self, dbn_context *context, dbn_matrix values) {
    for (size_t i = 0; i < self->depth; i++)
        values = draw(context, &self->recognition[i], values, self->levels[i + 1]);
    for (size_t r = 0; r < values.rows; r++)
        dbn_copy(dbn_row(self->top, r), dbn_row(values, r), dbn_upto(values.cols));
}

static void propose(deep_clamp *self, dbn_context *context, size_t rows, bool moves) {
    dbn_matrix values = dbn_top(self->proposal, rows), top = dbn_top(self->top, rows);
    dbn_chain_start(context, &self->chain, top);
    if (moves) {
        for (size_t r = 0; r < rows; r++)
            dbn_copy(dbn_row(values, r), dbn_row(top, r), dbn_upto(top.cols));
        dbn_independence_move(context, self->chain.independence, self->chain.layer,
                              self->top_observed, values, self->chain.hidden_input);
    } else {
        dbn_down(context, self->chain.layer, dbn_top(self->chain.hidden, rows),
                 (dbn_response){.input = values, .sample = values, .observed = self->top_observed});
    }
    for (size_t i = self->depth - 1; i > 0; i--)
        values = draw(context, &self->generation[i], values, self->levels[i]);
    dbn_up(context, self->generation, values, dbn_input_only(self->bottom_input));
}

static dbn_matrix run(void *state, dbn_context *context, dbn_batch *batch, dbn_matrix observed,
                      dbn_gradient *gradients) {
    deep_clamp *self = state;
    const dbn_unit_layer *units = &self->generation->hidden;
    size_t rows = observed.rows, codes = self->levels[self->depth].cols;
    dbn_matrix visible = dbn_top(self->levels[0], rows);
    for (size_t r = 0; r < rows; r++) {
        for (size_t c = 0; c < self->top.cols; c++) {
            float label =
                self->fixed_label && c >= codes ? dbn_row(batch->targets, r)[c - codes] : NAN;
            dbn_row(self->top_observed, r)[c] = label;
            dbn_row(self->top, r)[c] = isnan(label) ? 0 : label;
        }
    }
    if (self->chain.independence)
        dbn_mixture_given(context, &self->chain.independence->mixture,
                          dbn_top(self->top_observed, rows));
    dbn_response drawn = {.input = self->kept_input, .sample = visible, .observed = observed};
    dbn_fill_from_base(context, self->recognition, observed, true, visible);
    for (size_t step = 0; step < self->steps && !dbn_should_stop(context); step++) {
        bool searching = step <= self->steps / 2;
        if (searching) go_up(self, context, visible);
        propose(self, context, rows, self->chain.independence && !searching && step % 2);
        dbn_key accept_key = dbn_next_key(context), visible_key = dbn_next_key(context);
        for (size_t r = 0; r < rows; r++) {
            double fit =
                dbn_log_observed(units, dbn_row(self->bottom_input, r), dbn_row(observed, r));
            if (searching || dbn_uniform(dbn_row_key(context, accept_key, r)) <
                                 exp(fit - self->log_likelihood[r])) {
                self->log_likelihood[r] = fit;
                dbn_copy(dbn_row(self->top, r), dbn_row(self->proposal, r),
                         dbn_upto(self->top.cols));
                dbn_copy(dbn_row(self->kept_input, r), dbn_row(self->bottom_input, r),
                         dbn_upto(units->size));
            }
            dbn_respond(units, dbn_upto(units->size), dbn_row_key(context, visible_key, r), drawn,
                        r);
        }
    }
    return visible;
}

const dbn_objective dbn_deep_clamp = {
    "deep_clamp", DBN_SCHEMA(SETTINGS), check_stage, create, run, NULL, false};
