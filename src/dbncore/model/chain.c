#include "model/chain.h"

#include <math.h>

#define SWAP_MEMORY 0.98f
enum { IDLE_MOVE_PERIOD = 16 }; /* steps between a training chain's tries, while they do not pay */

const dbn_floats DBN_UNTEMPERED = {(const float[]){1}, 1};

dbn_chain dbn_chain_new(dbn_arena *arena, const dbn_layer *layer, dbn_floats betas, size_t rows,
                        bool persistent) {
    size_t rungs = betas.count, ladder_rows = rows * rungs;
    dbn_chain chain = {
        .layer = layer,
        .move_period = persistent ? IDLE_MOVE_PERIOD : 1,
        .rungs = rungs,
        .persistent = persistent,
        .betas = betas.values,
        .hidden = dbn_matrix_new(arena, ladder_rows, layer->hidden.size),
        .visible_input = dbn_matrix_new(arena, ladder_rows, layer->visible.size),
        .hidden_input = dbn_matrix_new(arena, ladder_rows, layer->hidden.size),
    };
    if (persistent)
        chain.hidden.data = dbn_keep(arena, "chains", 0, ladder_rows * chain.hidden.stride);
    if (rungs > 1) {
        chain.ladder = dbn_matrix_new(arena, ladder_rows, layer->visible.size);
        chain.tempered = dbn_matrix_new(arena, rows, layer->hidden.size);
        chain.swaps = persistent ? dbn_keep(arena, "swaps", 0, ladder_rows)
                                 : DBN_NEW(arena, float, ladder_rows);
    }
    return chain;
}

void dbn_fill_from_base(dbn_context *context, const dbn_layer *layer, dbn_matrix observed,
                        bool draw, dbn_matrix visible) {
    const dbn_unit_layer *units = &layer->visible;
    dbn_key key = dbn_next_key(context);
    dbn_response response = {.input = visible, .observed = observed};
    *(draw ? &response.sample : &response.mean) = visible;
    DBN_BY_ROW(r, context, observed.rows) {
        dbn_copy(dbn_row(visible, r), units->base, dbn_upto(units->size));
        dbn_respond(units, dbn_upto(units->size), dbn_row_key(context, key, r), response, r);
    }
}

/* Draws the hidden units of one chain's every rung, from inputs `step` rows apart. */
static void draw_ladder(dbn_context *context, dbn_chain *chain, dbn_key key, size_t r,
                        const float *inputs, size_t step) {
    const dbn_unit_layer *units = &chain->layer->hidden;
    for (size_t rung = 0; rung < chain->rungs; rung++) {
        float *state = dbn_row(chain->hidden, r * chain->rungs + rung);
        dbn_temper(units, chain->betas[rung], inputs + rung * step * chain->hidden_input.stride,
                   state);
        dbn_activate(units, dbn_upto(units->size), state,
                     dbn_subkey(dbn_row_key(context, key, r), rung), NULL, state);
    }
}

void dbn_chain_start(dbn_context *context, dbn_chain *chain, dbn_matrix visible) {
    dbn_matrix sample = chain->rungs == 1 ? chain->hidden : DBN_NO_MATRIX;
    dbn_up(context, chain->layer, visible,
           (dbn_response){.input = chain->hidden_input, .sample = sample});
    if (chain->rungs == 1) return;
    dbn_key key = dbn_next_key(context);
    DBN_BY_ROW(r, context, visible.rows)
        draw_ladder(context, chain, key, r, dbn_row(chain->hidden_input, r), 0);
}

static void swap_with_next_row(dbn_matrix m, size_t row) {
    float *first = dbn_row(m, row), *second = dbn_row(m, row + 1);
    for (size_t i = 0; i < m.cols; i += LANES) {
        vec held = load(first + i);
        store(first + i, load(second + i));
        store(second + i, held);
    }
}

/* Metropolis swaps between neighbouring rungs, even and odd pairs in turn (Desjardins et al. 2010).
 */
static void swap_rungs(dbn_chain *chain, dbn_key key, size_t r, uint64_t sweep) {
    for (size_t rung = sweep % 2; rung + 1 < chain->rungs; rung += 2) {
        size_t row = r * chain->rungs + rung;
        double gain = 0;
        for (size_t i = 0; i < 2; i++)
            gain += dbn_log_ratio(chain->layer, dbn_row(chain->ladder, row + i),
                                  dbn_row(chain->hidden_input, row + i), chain->betas[rung + i],
                                  chain->betas[rung + 1 - i], dbn_row(chain->tempered, r));
        bool accepted = dbn_uniform(dbn_subkey(key, rung)) < exp(gain);
        chain->swaps[row] = SWAP_MEMORY * chain->swaps[row] + (1 - SWAP_MEMORY) * accepted;
        if (!accepted) continue;
        swap_with_next_row(chain->ladder, row);
        swap_with_next_row(chain->hidden_input, row);
    }
}

static bool tries_move(const dbn_chain *chain, uint64_t sweep) {
    if (!chain->independence) return false;
    return sweep % chain->move_period == 0 ||
           (chain->persistent && dbn_independence_moves_pay(chain->independence));
}

static dbn_matrix coldest_rung(const dbn_chain *chain, dbn_matrix ladder, size_t rows) {
    return (dbn_matrix){ladder.data, rows, ladder.cols, ladder.stride * chain->rungs};
}

static void tempered_step(dbn_context *context, dbn_chain *chain, uint64_t sweep,
                          dbn_matrix observed, dbn_chain_output out) {
    const dbn_layer *layer = chain->layer;
    dbn_range cols = dbn_upto(layer->visible.size);
    bool moves = tries_move(chain, sweep);
    size_t rungs = chain->rungs, rows = out.visible.rows * rungs;
    dbn_down(context, layer, dbn_top(chain->hidden, rows), dbn_input_only(chain->visible_input));
    dbn_key key = dbn_next_key(context);
    DBN_BY_ROW(r, context, out.visible.rows) {
        for (size_t rung = 0; rung < rungs; rung++) {
            size_t row = r * rungs + rung;
            dbn_response one = {dbn_rows(chain->visible_input, row, 1),
                                rung ? DBN_NO_MATRIX : dbn_rows(out.visible_mean, r, 1),
                                dbn_rows(chain->ladder, row, 1), dbn_rows(observed, r, 1)};
            dbn_temper(&layer->visible, chain->betas[rung], one.input.data, one.input.data);
            dbn_respond(&layer->visible, cols, dbn_subkey(dbn_row_key(context, key, r), rung), one,
                        0);
        }
    }
    dbn_up(context, layer, dbn_top(chain->ladder, rows), dbn_input_only(chain->hidden_input));
    if (moves)
        dbn_independence_move(context, chain->independence, layer, observed,
                              coldest_rung(chain, chain->ladder, out.visible.rows),
                              coldest_rung(chain, chain->hidden_input, out.visible.rows));
    dbn_key swap_key = dbn_next_key(context), hidden_key = dbn_next_key(context);
    DBN_BY_ROW(r, context, out.visible.rows) {
        const float *coldest = dbn_row(chain->hidden_input, r * rungs);
        swap_rungs(chain, dbn_row_key(context, swap_key, r), r, sweep);
        dbn_copy(dbn_row(out.visible, r), dbn_row(chain->ladder, r * rungs), cols);
        if (out.hidden_mean.data)
            dbn_activate(&layer->hidden, dbn_upto(layer->hidden.size), coldest, 0,
                         dbn_row(out.hidden_mean, r), NULL);
        draw_ladder(context, chain, hidden_key, r, coldest, 1);
    }
}

void dbn_chain_step(dbn_context *context, dbn_chain *chain, uint64_t sweep, dbn_matrix observed,
                    dbn_chain_output out) {
    if (chain->rungs > 1) {
        tempered_step(context, chain, sweep, observed, out);
        return;
    }
    bool moves = tries_move(chain, sweep);

    dbn_down(context, chain->layer, dbn_top(chain->hidden, out.visible.rows),
             (dbn_response){chain->visible_input, out.visible_mean, out.visible, observed});
    dbn_response hidden = {.input = chain->hidden_input,
                           .mean = out.hidden_mean,
                           .sample = out.is_last ? DBN_NO_MATRIX : chain->hidden};
    dbn_up(context, chain->layer, out.visible, moves ? dbn_input_only(hidden.input) : hidden);
    if (!moves) return;
    dbn_independence_move(context, chain->independence, chain->layer, observed, out.visible,
                          hidden.input);
    dbn_activate_rows(context, &chain->layer->hidden, out.visible.rows, hidden);
}
