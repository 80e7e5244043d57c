#include "model/jump.h"

#include <math.h>

#define JUMP_MEMORY 0.98f
#define LEAST_PAYING_SHARE 0.002f

dbn_jumps *dbn_jumps_new(dbn_arena *arena, const dbn_layer *layer, size_t rows, bool persistent) {
    if (!layer->mixture) return NULL;
    dbn_jumps *self = DBN_NEW(arena, dbn_jumps, 1);
    *self =
        (dbn_jumps){layer,
                    dbn_mixture_new(arena, layer->mixture, rows),
                    dbn_matrix_new(arena, rows, layer->visible.size),
                    dbn_matrix_new(arena, rows, layer->hidden.size),
                    dbn_matrix_new(arena, rows, layer->mixture->hidden.size),
                    persistent ? dbn_keep(arena, "jumps", 0, rows) : DBN_NEW(arena, float, rows)};
    return self;
}

bool dbn_jumps_pay(const dbn_jumps *self) {
    float total = 0;
    for (size_t r = 0; r < self->proposal.rows; r++) total += self->accepted[r];
    return total > LEAST_PAYING_SHARE * (float)self->proposal.rows;
}

void dbn_jump(dbn_context *context, const dbn_jumps *self, dbn_matrix observed, dbn_matrix visible,
              dbn_matrix hidden_input) {
    const dbn_layer *p = self->layer, *q = p->mixture;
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
        self->accepted[r] = JUMP_MEMORY * self->accepted[r] + (1 - JUMP_MEMORY) * accepted;
        if (!accepted) continue;
        dbn_copy(here, there, dbn_upto(visible.cols));
        dbn_copy(dbn_row(hidden_input, r), dbn_row(self->hidden_input, r),
                 dbn_upto(p->hidden.size));
    }
}
