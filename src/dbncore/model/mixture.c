#include "model/mixture.h"

dbn_mixture dbn_mixture_new(dbn_arena *arena, const dbn_layer *layer, size_t rows) {
    size_t count = layer->hidden.size, size = layer->visible.size;
    dbn_mixture self = {layer,
                        dbn_matrix_new(arena, count, size),
                        DBN_NEW(arena, float, dbn_padded(count)),
                        DBN_NEW(arena, float, dbn_padded(count)),
                        dbn_matrix_new(arena, rows, count),
                        dbn_matrix_new(arena, rows, count)};
    for (size_t k = 0; k < count; k++) {
        float *component = dbn_row(self.components, k);
        for (size_t i = 0; i < size; i++)
            component[i] = layer->visible.bias[i] + dbn_row(layer->weights, i)[k];
        double log_normaliser = dbn_log_normaliser(&layer->visible, dbn_upto(size), component);
        self.log_normalisers[k] = (float)log_normaliser;
        self.log_priors[k] = (float)(layer->hidden.bias[k] + log_normaliser);
    }
    float total = (float)dbn_log_normaliser(&layer->hidden, dbn_upto(count), self.log_priors);
    for (size_t k = 0; k < count; k++) self.log_priors[k] -= total;
    for (size_t r = 0; r < rows; r++)
        dbn_copy(dbn_row(self.log_posteriors, r), self.log_priors, dbn_upto(count));
    return self;
}

void dbn_mixture_given(dbn_context *context, const dbn_mixture *self, dbn_matrix observed) {
    size_t count = self->components.rows, bytes = observed.cols * sizeof(float);
    size_t first = dbn_own_rows(context, observed.rows).begin;
    DBN_BY_ROW(r, context, observed.rows) {
        const float *row = dbn_row(observed, r);
        float *log_posteriors = dbn_row(self->log_posteriors, r);
        /* Chains are mostly given the same cells, or none. */
        if (r > first && !memcmp(row, dbn_row(observed, r - 1), bytes)) {
            dbn_copy(log_posteriors, dbn_row(self->log_posteriors, r - 1), dbn_upto(count));
            continue;
        }
        for (size_t k = 0; k < count; k++) {
            const float *component = dbn_row(self->components, k);
            double fit = dbn_log_observed(&self->layer->visible, component, row);
            log_posteriors[k] = (float)(self->log_priors[k] + fit);
        }
    }
}

size_t dbn_draw_component(const dbn_mixture *self, const float *log_probabilities, dbn_key key,
                          float *room) {
    const dbn_unit_layer *units = &self->layer->hidden;
    dbn_activate(units, dbn_upto(units->size), log_probabilities, key, NULL, room);
    size_t chosen = 0;
    while (!room[chosen]) chosen++;
    return chosen;
}

void dbn_mixture_draw(dbn_context *context, const dbn_mixture *self, dbn_matrix observed,
                      dbn_matrix visible) {
    dbn_key component_key = dbn_next_key(context), key = dbn_next_key(context);
    dbn_response drawn = {.input = visible, .sample = visible, .observed = observed};
    dbn_range cols = dbn_upto(visible.cols);
    DBN_IN_PARTS(dbn_range, rows, context, dbn_own_rows(context, visible.rows)) {
        DBN_EACH(r, rows) {
            size_t k =
                dbn_draw_component(self, dbn_row(self->log_posteriors, r),
                                   dbn_row_key(context, component_key, r), dbn_row(self->input, r));
            dbn_copy(dbn_row(visible, r), dbn_row(self->components, k), cols);
        }
        dbn_respond_in(context, &self->layer->visible, (dbn_region){rows, cols}, key, drawn);
    }
}
