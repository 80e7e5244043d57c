/* An RBM's likelihood gradient, with the model's statistics taken from a Gibbs chain: started at
 * the data (CD), or "persistent" (PCD), or persistent and tempered by "betas" (PT). The loss is
 * the squared error of one sampled reconstruction, which monitors training but is no likelihood. */
#include "learn/contrastive.h"

#include <math.h>

#include "learn/centring.h"
#include "learn/long_chains.h"
#include "learn/prediction.h"
#include "learn/unit_parameters.h"
#include "model/chain.h"

/* A persistent chain makes no reconstruction, and one on every batch would cost a quarter more. */
enum { SCORE_EVERY = 8 };

typedef dbn_contrastive_settings settings;

typedef struct {
    const dbn_layer *layer;
    size_t steps;
    bool persistent, draw, fixed_hidden_parameter;
    dbn_chain chain;
    dbn_long_chains *long_chains;
    dbn_matrix visible, hidden, deltas; /* the data's rows, then the model's */
    dbn_matrix hidden_input, hidden_sample, reconstruction;
    dbn_matrix statistics; /* of the hidden units, if their parameter needs any */
    float *signed_weights, *tail;
    float *variances; /* of hidden units whose scale is free, under a regularizer */
    dbn_centring *centring;
    dbn_supervisor *supervisor;
} contrastive;

static void check_stage(dbn_check *check, const dbn_stage *stage) {
    const settings *given = stage->settings;
    DBN_REQUIRE(check, given->steps, "its chain needs at least one step");
    DBN_REQUIRE(check, stage->learns || !(given->persistent || given->centered),
                "only a stage that learns can keep chains or centres");
    dbn_require_supervised(check, stage->layers, stage->n_layers);
}

static void *create(dbn_arena *arena, const dbn_stage *stage, size_t rows) {
    const dbn_layer *layer = stage->layers;
    const settings *given = stage->settings;
    bool persistent = given->persistent;
    contrastive *self = DBN_NEW(arena, contrastive, 1);
    *self = (contrastive){
        .layer = layer,
        .steps = given->steps,
        .persistent = persistent,
        .draw = given->draw,
        .fixed_hidden_parameter = given->fixed_hidden_parameter,
        .chain = dbn_chain_new(arena, layer, given->betas, rows, persistent),
        .visible = dbn_matrix_new(arena, 2 * rows + 1, layer->visible.size),
        .hidden = dbn_matrix_new(arena, 2 * rows, layer->hidden.size),
        .deltas = dbn_matrix_new(arena, 2 * rows + 1, layer->hidden.size),
        .hidden_input = dbn_matrix_new(arena, rows, layer->hidden.size),
        .hidden_sample = dbn_matrix_new(arena, rows, layer->hidden.size),
        .reconstruction = dbn_matrix_new(arena, rows, layer->visible.size),
        .signed_weights = DBN_NEW(arena, float, 2 * rows),
        .tail = DBN_NEW(arena, float, dbn_tail_of(layer).size),
        .centring = given->centered
                        ? dbn_centring_new(arena, layer, given->offsets_afterwards, rows)
                        : NULL,
        .supervisor = dbn_supervisor_new(arena, stage, given->supervision, rows),
    };
    self->long_chains = dbn_long_chains_new(arena, layer, self->chain.hidden.rows, self->steps);
    if (persistent)
        self->chain.independence = dbn_independence_sampler_new(arena, layer, rows, true);
    if (layer->regularizer && isinf(layer->hidden.segments->type->low))
        self->variances = DBN_NEW(arena, float, dbn_padded(layer->hidden.size));
    /* Sharing these keeps the working set in cache where nothing needs them apart. */
    if (self->chain.rungs == 1) self->reconstruction = self->chain.visible_input;
    if (!persistent && !self->draw) self->hidden_sample = self->chain.hidden;
    if (dbn_has_mean_statistics(&layer->hidden))
        self->statistics = dbn_matrix_new(arena, 2 * rows, layer->hidden.size);
    else if (!self->supervisor) self->hidden_input = self->chain.hidden_input;
    return self;
}

static void score(contrastive *self, dbn_context *context, dbn_matrix data) {
    DBN_BY_REGION(part, context, &self->layer->visible, data.rows)
        DBN_EACH(r, part.rows)
            dbn_add_score(context, r,
                          dbn_squared_distance(dbn_row(data, r), dbn_row(self->reconstruction, r),
                                               part.cols));
}

static void run_chain(contrastive *self, dbn_context *context, dbn_batch *batch, dbn_matrix data) {
    size_t rows = data.rows;
    if (self->persistent ? batch->count == 0 : self->draw)
        dbn_chain_start(context, &self->chain, data);
    if (self->persistent && batch->index % SCORE_EVERY) {
        batch->unscored = true;
    } else if (self->persistent) {
        dbn_down(context, self->layer, dbn_top(self->hidden_sample, rows),
                 (dbn_response){.input = self->reconstruction, .mean = self->reconstruction});
        score(self, context, data);
    }
    dbn_chain chain = self->chain;
    bool kept_rows = context->keeps_rows;
    const dbn_layer *by_flips =
        dbn_layer_by_flips(self->long_chains, context->team, dbn_top(self->hidden, rows));
    if (by_flips) chain.layer = by_flips, context->keeps_rows = true;
    for (size_t step = 0; step < self->steps; step++) {
        bool last = step + 1 == self->steps, reconstructs = step == 0 && !self->persistent;
        dbn_chain_output out = {.visible = dbn_rows(self->visible, rows, rows),
                                .is_last = last && !self->persistent};
        if (reconstructs) out.visible_mean = self->reconstruction;
        if (last) out.hidden_mean = dbn_rows(self->hidden, rows, rows);
        dbn_chain_step(context, &chain, batch->count * self->steps + step, DBN_NO_MATRIX, out);
        if (reconstructs) score(self, context, data);
    }
    context->keeps_rows = kept_rows;
}

/* The model's rows are the chain's, whose coldest rung holds their inputs. */
static void learn_hidden_parameters(contrastive *self, dbn_context *context, size_t rows,
                                    float *gradient) {
    const dbn_unit_layer *units = &self->layer->hidden;
    dbn_matrix values = dbn_top(self->hidden, 2 * rows), model_input = self->chain.hidden_input;
    if (self->statistics.data) {
        model_input.stride *= self->chain.rungs;
        dbn_parameter_statistics(context, units, self->hidden_input, dbn_top(values, rows),
                                 self->statistics);
        dbn_parameter_statistics(context, units, model_input, dbn_rows(values, rows, rows),
                                 dbn_rows(self->statistics, rows, rows));
        values = dbn_top(self->statistics, 2 * rows);
    }
    dbn_parameter_gradients(context, units, values, self->signed_weights, gradient);
}

static void find_variances(dbn_context *context, dbn_matrix samples, float *variances) {
    DBN_BY_COLUMNS(cols, context, samples.cols)
        for (size_t c = cols.begin; c < cols.end; c += LANES) {
            vec mean = {0}, squares = {0};
            for (size_t r = 0; r < samples.rows; r++)
                mean += load(dbn_row(samples, r) + c) / (float)samples.rows;
            for (size_t r = 0; r < samples.rows; r++) {
                vec difference = load(dbn_row(samples, r) + c) - mean;
                squares += difference * difference;
            }
            store(variances + c, samples.rows > 1 ? squares / (float)(samples.rows - 1) : splat(1));
        }
}

/* Pulls each unit's input by how far its mean over the batch is from the target (Hinton 2010). */
static void penalise_activity(contrastive *self, dbn_context *context, const dbn_batch *batch,
                              dbn_matrix means) {
    const dbn_regularizer *regularizer = self->layer->regularizer;
    DBN_BY_COLUMNS(cols, context, means.cols)
        for (size_t c = cols.begin; c < cols.end; c += LANES) {
            vec excess = {0};
            for (size_t r = 0; r < means.rows; r++)
                excess +=
                    batch->row_weights[r] * (load(dbn_row(means, r) + c) - regularizer->activity);
            for (size_t r = 0; r < means.rows; r++) {
                float *delta = dbn_row(self->deltas, r) + c;
                vec pull = regularizer->activity_cost * batch->row_weights[r] * excess;
                store_upto(delta, load(delta) + pull, cols.end - c);
            }
        }
}

static dbn_matrix run(void *state, dbn_context *context, dbn_batch *batch, dbn_matrix input,
                      dbn_gradient *gradients) {
    contrastive *self = state;
    const dbn_layer *layer = self->layer;
    size_t rows = input.rows;
    dbn_matrix visible = dbn_top(self->visible, 2 * rows), hidden = dbn_top(self->hidden, 2 * rows);
    dbn_response positive = {self->hidden_input, dbn_top(hidden, rows), self->hidden_sample,
                             DBN_NO_MATRIX};

    DBN_BY_ROW(r, context, rows) {
        dbn_copy(dbn_row(visible, r), dbn_row(input, r), dbn_upto(visible.cols));
        self->signed_weights[r] = -batch->row_weights[r];
        self->signed_weights[rows + r] = batch->row_weights[r];
    }
    dbn_up(context, layer, input, positive);
    run_chain(self, context, batch, input);

    dbn_scale_rows(context, &layer->hidden, self->signed_weights, hidden, self->deltas);
    dbn_tail tail = dbn_tail_of(layer);
    dbn_parameter_gradients(context, &layer->visible, visible, self->signed_weights,
                            self->tail + tail.visible_parameter);
    if (!self->fixed_hidden_parameter)
        learn_hidden_parameters(self, context, rows, self->tail + tail.hidden_parameter);
    if (layer->regularizer && layer->regularizer->activity_cost)
        penalise_activity(self, context, batch, positive.mean);

    if (self->variances)
        find_variances(context, dbn_top(self->hidden_sample, rows), self->variances);
    gradients[0] =
        (dbn_gradient){visible, dbn_top(self->deltas, 2 * rows), NULL, self->tail, self->variances};
    if (self->supervisor)
        gradients[1] = dbn_supervise(context, self->supervisor, batch, &layer->hidden, positive,
                                     dbn_top(self->deltas, rows));
    if (self->centring) {
        dbn_centre(context, self->centring, batch, positive.mean, self->signed_weights, gradients,
                   self->tail);
    } else {
        dbn_sum_rows(context, self->signed_weights, visible, self->tail);
    }
    return dbn_top(self->draw ? self->hidden_sample : hidden, rows);
}

static void after_step(void *state, dbn_context *context) {
    const contrastive *self = state;
    if (self->centring) dbn_offset_biases(context, self->centring);
}

const dbn_objective dbn_contrastive = {
    "contrastive", DBN_SCHEMA(DBN_CONTRASTIVE_SETTINGS), check_stage, create, run, after_step,
    true};
