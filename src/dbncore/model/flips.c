#include "model/flips.h"

#include "model/rounding.h"

enum {
    WORD = 64,
    LISTED_AT_ONCE = 4,
    SOURCES = 2, /* matrices whose rows are kept: the chains, and their proposals */
};

/* What a row keeps of one matrix. */
typedef struct {
    const float *source; /* or NULL, before it has seen one */
    uint64_t *bits;
    uint16_t *sums;
} kept_row;

typedef struct {
    dbn_rounded_side rounded;
    size_t words;              /* of a row's bits */
    kept_row (*kept)[SOURCES]; /* by row, the latest first */
} direction;

typedef struct {
    dbn_rounded rounded;
    direction up, down;
    size_t max_rows;
    dbn_flip_list *lists; /* one a row */
    uint64_t *bits;       /* room for each row's new states */
    dbn_layer mirror;
} flips;

static direction direction_new(dbn_arena *arena, dbn_rounded_side rounded, size_t rows) {
    direction d = {rounded, dbn_ceil_div(rounded.size, WORD),
                   dbn_alloc(arena, rows, sizeof *d.kept)};
    for (size_t source = 0; source < SOURCES; source++) {
        uint64_t *bits = dbn_alloc(arena, rows, d.words * sizeof *bits);
        uint16_t *sums = dbn_alloc(arena, rows, rounded.width * sizeof *sums);
        for (size_t r = 0; r < rows; r++)
            d.kept[r][source] = (kept_row){NULL, bits + r * d.words, sums + r * rounded.width};
    }
    return d;
}

static void *create(dbn_arena *arena, const dbn_layer *layer, size_t threads) {
    size_t rows = arena->max_rows;
    flips *self = DBN_NEW(arena, flips, 1);
    self->rounded = dbn_rounded_in(layer, layer->prepared), self->max_rows = rows;
    self->mirror = (dbn_layer){.visible = layer->hidden,
                               .hidden = layer->visible,
                               .connection = &dbn_dense,
                               .weights = self->rounded.transpose};
    if (!dbn_has_discrete_units(layer)) return self;
    self->up = direction_new(arena, self->rounded.up, rows);
    self->down = direction_new(arena, self->rounded.down, rows);
    size_t most = dbn_stride(dbn_max(layer->visible.size, layer->hidden.size) + LISTED_AT_ONCE);
    self->bits = dbn_alloc(arena, rows, dbn_ceil_div(most, WORD) * sizeof *self->bits);
    self->lists = DBN_NEW(arena, dbn_flip_list, rows);
    uint32_t *room = dbn_alloc(arena, 2 * rows, most * sizeof *room);
    for (size_t r = 0; r < rows; r++, room += 2 * most)
        self->lists[r] = (dbn_flip_list){room, room + most, 0, 0};
    return self;
}

static void turn_all_off(const direction *d, const kept_row *kept) {
    memset(kept->bits, 0, d->words * sizeof *kept->bits);
    memcpy(kept->sums, d->rounded.rest, d->rounded.width * sizeof *kept->sums);
}

/* Moves what the row keeps of this matrix to the front, or else what it has kept longest. */
static const kept_row *kept_for(const direction *d, const float *source, size_t r) {
    kept_row *kept = d->kept[r], latest = kept[0];
    if (latest.source != source) kept[0] = kept[1], kept[1] = latest;
    if (!kept->source) turn_all_off(d, kept);
    kept->source = source;
    return kept;
}

/* Writes a bit for each unit that is on, and tells whether all the others are off. */
static bool read_states(const direction *d, const float *row, uint64_t *bits) {
    ivec is_discrete = ~(ivec){0};
    for (size_t first = 0; first < d->rounded.size; first += WORD) {
        uint64_t word = 0;
        if (first + WORD <= d->rounded.size) {
            DBN_UNROLLED_FOR(size_t i = 0; i < WORD; i += LANES) {
                vec values = load(row + first + i);
                ivec is_on = values == load(d->rounded.high + first + i);
                is_discrete &= is_on | (values == load(d->rounded.low + first + i));
                word |= lane_bits(is_on) << i;
            }
        } else {
            for (size_t i = first; i < d->rounded.size; i += LANES) {
                vec values = load_upto(row + i, d->rounded.size - i);
                ivec is_on = values == load(d->rounded.high + i);
                is_discrete &= is_on | (values == load(d->rounded.low + i));
                word |= lane_bits(is_on & first_lanes(d->rounded.size - i)) << (i - first);
            }
        }
        bits[first / WORD] = word;
    }
    return !lane_bits(~is_discrete);
}

/* Lists the units that are on in one state alone. It writes a few places past the last of them,
 * since a loop that ended on time would be mispredicted for every word. */
static size_t list_units(const uint64_t *on, const uint64_t *off, size_t words, uint32_t *units) {
    size_t count = 0;
    for (size_t w = 0; w < words; w++) {
        uint64_t left = on[w] & ~off[w];
        uint32_t *next = units + count;
        count += (size_t)__builtin_popcountll(left);
        do {
            DBN_UNROLLED_FOR(size_t i = 0; i < LISTED_AT_ONCE; i++) {
                *next++ = (uint32_t)(w * WORD + (size_t)__builtin_ctzll(left | 1ull << 63));
                left &= left - 1;
            }
        } while (left);
    }
    return count;
}

/* Lists the flips that lead from the kept states to the new ones, which it then keeps. */
static void list_flips(const direction *d, const uint64_t *now, const kept_row *kept,
                       dbn_flip_list *list) {
    uint64_t *before = kept->bits;
    int surplus = 0;
    for (size_t w = 0; w < d->words; w++)
        surplus += __builtin_popcountll(now[w] ^ before[w]) - __builtin_popcountll(now[w]);
    if (surplus > 0) turn_all_off(d, kept);
    list->n_on = list_units(now, before, d->words, list->on);
    list->n_off = list_units(before, now, d->words, list->off);
    memcpy(before, now, d->words * sizeof *before);
}

static void write_inputs(const uint16_t *restrict sums, const float *restrict centres,
                         const float *restrict bias, float step, size_t count,
                         float *restrict out) {
    for (size_t c = 0; c < count; c++)
        out[c] = (bias ? bias[c] : 0) + (centres[c] + step * (float)(int16_t)sums[c]);
}

static void multiply(dbn_context *context, const dbn_layer *layer, bool goes_down, dbn_matrix from,
                     const float *bias, dbn_region own, dbn_matrix out) {
    flips *self = layer->state;
    if (goes_down && *self->rounded.step) dbn_dense.down(context, layer, from, bias, own, out);
    else dbn_dense.up(context, goes_down ? &self->mirror : layer, from, bias, own, out);
}

#define NOT_DISCRETE SIZE_MAX /* in place of a row's number of flips */

static void pass(dbn_context *context, const dbn_layer *layer, bool goes_down, dbn_matrix from,
                 const float *bias, dbn_region own, dbn_matrix out) {
    flips *self = layer->state;
    float step = *self->rounded.step;
    if (!step) {
        multiply(context, layer, goes_down, from, bias, own, out);
        return;
    }
    const direction *d = goes_down ? &self->down : &self->up;
    uint64_t *bits = self->bits + own.rows.begin * dbn_max(self->up.words, self->down.words);
    bool needs_floats = false;
    DBN_EACH(r, own.rows) {
        if (read_states(d, dbn_row(from, r), bits))
            list_flips(d, bits, kept_for(d, from.data, r), &self->lists[r]);
        else self->lists[r].n_on = NOT_DISCRETE, needs_floats = true;
    }
    if (needs_floats) multiply(context, layer, goes_down, from, bias, own, out);
    /* Every row visits one panel of the weights while that is in the cache. */
    for (size_t col = 0, n_to = dbn_padded(own.cols.end); col < n_to; col += d->rounded.panel) {
        size_t width = dbn_min(d->rounded.panel, d->rounded.width - col);
        DBN_EACH(r, own.rows) {
            if (self->lists[r].n_on == NOT_DISCRETE) continue;
            uint16_t *sums = d->kept[r]->sums + col;
            dbn_add_rows(d->rounded.weights + col * d->rounded.size, width, self->lists[r],
                         r > own.rows.begin, sums);
            write_inputs(sums, d->rounded.centres + col, bias ? bias + col : NULL, step,
                         dbn_min(width, n_to - col), dbn_row(out, r) + col);
        }
    }
}

static void up(dbn_context *context, const dbn_layer *layer, dbn_matrix visible, const float *bias,
               dbn_region own, dbn_matrix out) {
    pass(context, layer, false, visible, bias, own, out);
}

static void down(dbn_context *context, const dbn_layer *layer, dbn_matrix hidden, const float *bias,
                 dbn_region own, dbn_matrix out) {
    pass(context, layer, true, hidden, bias, own, out);
}

const dbn_connection dbn_flips = {.name = "flips",
                                  .up = up,
                                  .down = down,
                                  .create = create,
                                  .prepared_size = dbn_rounded_size,
                                  .prepare = dbn_round_or_transpose};

void dbn_renew_flips(dbn_team team, const dbn_layer *layer) {
    const flips *self = layer->state;
    DBN_EACH(r, dbn_part(team, self->max_rows, 1))
        for (size_t source = 0; source < SOURCES; source++)
            self->up.kept[r][source].source = self->down.kept[r][source].source = NULL;
    dbn_round_weights(team, layer, &self->rounded);
    dbn_barrier(team);
}
