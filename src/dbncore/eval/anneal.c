/* Annealed importance sampling along "schedule", a list of betas; the layers are an RBM and its
 * mirror. From beta = 0, rows of NaN start at the base model and each score is the log of an
 * unbiased estimate of Z (Salakhutdinov and Murray 2008). From beta = 1 the rows are the start, and
 * each estimates 1 / Z (Burda, Grosse and Salakhutdinov 2015). The final states are passed on. */
#include "learn/objective.h"
#include "model/chain.h"

#define SETTINGS(FIELD) FIELD(dbn_floats, schedule)
typedef DBN_STRUCT(SETTINGS) settings;

typedef struct {
    const dbn_layer *layer, *mirror;
    const float *schedule;
    size_t length;
    dbn_matrix visible, hidden, hidden_input;
} anneal;

static void *create(dbn_arena *arena, const dbn_stage *stage, size_t rows) {
    const settings *given = stage->settings;
    const dbn_layer *layer = stage->layers;
    anneal *self = DBN_NEW(arena, anneal, 1);
    *self = (anneal){layer,
                     layer + 1,
                     given->schedule.values,
                     given->schedule.count,
                     dbn_matrix_new(arena, rows, layer->visible.size),
                     dbn_matrix_new(arena, rows, layer->hidden.size),
                     dbn_matrix_new(arena, rows, layer->hidden.size)};
    return self;
}

static void draw_in_place(dbn_context *context, const dbn_side *side, dbn_key key, dbn_matrix m,
                          size_t r) {
    dbn_activate(side, dbn_upto(side->size), dbn_row(m, r), dbn_row_key(context, key, r), NULL,
                 dbn_row(m, r));
}

static dbn_matrix run(void *state, dbn_context *context, dbn_batch *batch, dbn_matrix input,
                      dbn_gradient *gradients) {
    anneal *self = state;
    const dbn_layer *layer = self->layer;
    dbn_matrix visible = dbn_top(self->visible, input.rows),
               hidden = dbn_top(self->hidden, input.rows);
    double *log_weights = dbn_own(context)->scores;
    double log_base =
        dbn_log_normaliser(&layer->visible, dbn_upto(visible.cols), layer->visible.base) +
        dbn_log_normaliser(&layer->hidden, dbn_upto(hidden.cols), layer->hidden.base);
    for (size_t r = 0; r < input.rows; r++)
        log_weights[r] += self->schedule[0] ? -log_base : log_base;

    dbn_fill_from_base(context, layer, input, true, visible);
    for (size_t k = 1; k < self->length && !dbn_should_stop(context); k++) {
        float from = self->schedule[k - 1], to = self->schedule[k];
        dbn_key hidden_key = dbn_next_key(context), visible_key = dbn_next_key(context);
        dbn_up(context, layer, visible, dbn_input_only(self->hidden_input));
        for (size_t r = 0; r < input.rows; r++) {
            log_weights[r] +=
                dbn_log_ratio(layer, dbn_row(visible, r), dbn_row(self->hidden_input, r), from, to,
                              dbn_row(hidden, r));
            draw_in_place(context, &layer->hidden, hidden_key, hidden, r);
        }
        dbn_up(context, self->mirror, hidden, dbn_input_only(visible));
        for (size_t r = 0; r < input.rows; r++) {
            dbn_temper(&layer->visible, to, dbn_row(visible, r), dbn_row(visible, r));
            draw_in_place(context, &layer->visible, visible_key, visible, r);
        }
    }
    return visible;
}

const dbn_objective dbn_anneal = {"anneal", DBN_SCHEMA(SETTINGS), create, run};
