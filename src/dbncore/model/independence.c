#include "model/independence.h"

#include <math.h>

#define ACCEPTANCE_DECAY 0.98f
#define MIN_ACCEPTANCE_RATE 0.002f

dbn_independence_sampler *dbn_independence_sampler_new(dbn_arena *arena, const dbn_layer *layer,
                                                       size_t rows, bool persistent) {
    if (!layer->mixture) return NULL;
    /* Saved models hold the rates under the name "jumps". */
    dbn_independence_sampler *self = DBN_NEW(arena, dbn_independence_sampler, 1);
    *self = (dbn_independence_sampler){dbn_mixture_new(arena, layer->mixture, rows),
                                       dbn_matrix_new(arena, rows, layer->visible.size),
                                       dbn_matrix_new(arena, rows, layer->hidden.size),
                                       dbn_matrix_new(arena, rows, layer->mixture->hidden.size),
                                       persistent ? dbn_keep(arena, "jumps", 0, rows)
                                                  : DBN_NEW(arena, float, rows)};
    return self;
}

bool dbn_independence_moves_pay(const dbn_independence_sampler *self) {
    float total = 0;
    for (size_t r = 0; r < self->proposal.rows; r++) total += self->accepted[r];
    return total > MIN_ACCEPTANCE_RATE * (float)self->proposal.rows;
}

void dbn_independence_move(dbn_context *context, const dbn_independence_sampler *self,
                           const dbn_layer *layer, dbn_matrix observed, dbn_matrix visible,
                           dbn_matrix hidden_input) {
    const dbn_layer *p = layer, *q = p->mixture;
    dbn_matrix proposal = dbn_top(self->proposal, visible.rows);
    dbn_mixture_draw(context, &self->mixture, observed, proposal);
    dbn_up(context, p, proposal, dbn_input_only(self->hidden_input));
    dbn_up(context, q, proposal, dbn_input_only(self->mixture.input));
    dbn_up(context, q, visible, dbn_input_only(self->mixture_input));
    dbn_key key = dbn_next_key(context);
    DBN_BY_ROW(r, context, visible.rows) {
        float *here = dbn_row(visible, r), *there = dbn_row(proposal, r);
        double gain = dbn_log_marginal(p, there, dbn_row(self->hidden_input, r)) -
                      dbn_log_marginal(q, there, dbn_row(self->mixture.input, r)) -
                      dbn_log_marginal(p, here, dbn_row(hidden_input, r)) +
                      dbn_log_marginal(q, here, dbn_row(self->mixture_input, r));
        bool accepted = dbn_uniform(dbn_row_key(context, key, r)) < exp(gain);
        self->accepted[r] =
            ACCEPTANCE_DECAY * self->accepted[r] + (1 - ACCEPTANCE_DECAY) * accepted;
        if (!accepted) continue;
        dbn_copy(here, there, dbn_upto(visible.cols));
        dbn_copy(dbn_row(hidden_input, r), dbn_row(self->hidden_input, r),
                 dbn_upto(p->hidden.size));
    }
}
