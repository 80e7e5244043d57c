/* The connection whose products are made in bytes. The float32 weights stay the master: each step
 * lands in them, and rounds them into a signed 8-bit copy while they are in cache. */
#include <math.h>

#include "model/connection.h"
#include "simd/byte_product.h"

#define HEADROOM 1.25f /* for weights to grow in, until the grid is renewed */
/* One grid loses the small weights beside a few large ones. Past this step, or one the size of the
 * mean weight, the layer works in float32 until its next renewal. */
#define COARSEST_STEP 0.1f

enum {
    LEAST_ROWS = 4,       /* fewer leave most of each instruction idle */
    CACHED_QUADS = 16384, /* of a gradient's deltas, worked through at a time */
    MOST_DEPTH = 1 << 16, /* keeps sums within 32 bits */
};

/* Levels on each side of zero. Seven bits beside the weights' eight cannot saturate. A gradient is
 * far noisier than its rounding, so it takes as few as let x86 without VNNI add in 16 bits. */
enum {
    WEIGHT_LEVELS = 127,
    UP_LEVELS = 127,
    DOWN_LEVELS = 63,
    INPUT_LEVELS = 31,
    DELTA_LEVELS = 63
};

/* One thread's. */
typedef struct {
    _Alignas(64) dbn_extent extent;    /* of its part of an operand, for the others to read */
    _Alignas(64) float largest, total; /* of its own weights' sizes */
    dbn_grid grid;
    bool is_coarse, goes_backwards;
    int32_t *rounded, *right, *corrections;
    dbn_strip *strips;
    dbn_strip_room room;
    float *steps, *transpose;
} member;

typedef struct {
    dbn_quads weights, deltas;
    float *delta_steps;
    member *members;
} int8;

static void *create(dbn_arena *arena, const dbn_layer *layer, size_t threads) {
    size_t rows = dbn_padded(arena->most_rows), stride = layer->weights.stride;
    size_t cols = dbn_padded(dbn_max(layer->visible.size, layer->hidden.size));
    size_t cells = dbn_stride(rows) * dbn_stride(cols), longest = dbn_max(rows, cols);
    int8 *self = DBN_NEW(arena, int8, 1);
    *self = (int8){
        .weights = {DBN_NEW(arena, int32_t, dbn_ceil_div(layer->visible.size, 4) * stride), stride},
        .deltas = {DBN_NEW(arena, int32_t, rows / 4 * stride), stride},
        .delta_steps = DBN_NEW(arena, float, stride),
        .members = DBN_NEW(arena, member, threads)};
    for (size_t rank = 0; rank < threads; rank++)
        self->members[rank] = (member){
            .rounded = DBN_NEW(arena, int32_t, cells / 4),
            .right = DBN_NEW(arena, int32_t, cells / 4),
            .corrections = DBN_NEW(arena, int32_t, longest),
            .strips = DBN_NEW(arena, dbn_strip, longest),
            .room = {DBN_NEW(arena, int32_t, cells / 2), DBN_NEW(arena, size_t, cells / 2)},
            .steps = DBN_NEW(arena, float, longest + DBN_BYTE_PANEL),
            .transpose = DBN_NEW(arena, float, dbn_stride(rows) * DBN_PAD)};
    return self;
}

static member *member_of(const dbn_context *context, const dbn_layer *layer) {
    return &((int8 *)layer->state)->members[context->team.rank];
}

static dbn_quads copy_at(const dbn_layer *layer, size_t row, size_t col) {
    return dbn_quads_at(((int8 *)layer->state)->weights, row, col);
}

static void renew(dbn_context *context, const dbn_layer *layer) {
    member *me = member_of(context, layer), *all = ((int8 *)layer->state)->members;
    dbn_region own = dbn_own_weights(context, layer);
    dbn_matrix weights = dbn_block(layer->weights, own.rows, own.cols);
    vec largest = splat(0), total = splat(0);
    for (size_t r = 0; r < weights.rows; r++)
        for (size_t c = 0; c < weights.cols; c += LANES) {
            vec size = vec_abs(load(dbn_row(weights, r) + c));
            largest = vec_max(largest, size), total += size;
        }
    me->largest = 0, me->total = (float)vec_sum(total);
    for (int lane = 0; lane < LANES; lane++) me->largest = fmaxf(me->largest, largest[lane]);
    dbn_barrier(context->team);
    float mean = 0, limit = 0;
    for (size_t rank = 0; rank < context->team.size; rank++) {
        mean += all[rank].total / (float)(layer->visible.size * layer->hidden.size);
        limit = fmaxf(limit, HEADROOM * all[rank].largest);
    }
    me->grid = (dbn_grid){limit, WEIGHT_LEVELS, 0};
    me->is_coarse = !(dbn_step_of(me->grid) < COARSEST_STEP && dbn_step_of(me->grid) < mean);
    dbn_key key = dbn_subkey(dbn_next_key(context), context->team.rank);
    if (!me->is_coarse)
        dbn_quantise(weights, me->grid, key, copy_at(layer, own.rows.begin, own.cols.begin));
}

static bool needs_floats(const member *me, dbn_matrix from, size_t depth) {
    return me->is_coarse || from.rows < LEAST_ROWS || depth > MOST_DEPTH;
}

typedef struct {
    dbn_quads quads;
    dbn_grid grid;
} operand;

/* Of values that the whole team needs, each thread rounds the columns that it made, so that only
 * bytes pass between cores. */
static operand round_operand(dbn_context *context, const dbn_layer *layer, bool is_shared,
                             dbn_matrix values, int levels, bool goes_right) {
    dbn_team team = is_shared ? context->team : DBN_ALONE;
    member *me = member_of(context, layer), *all = me - team.rank;
    dbn_range cols = dbn_part(team, values.cols, DBN_PAD);
    dbn_matrix own = dbn_block(values, dbn_upto(values.rows), cols);
    dbn_extent extent = me->extent = dbn_extent_of(own);
    dbn_barrier(team);
    for (size_t rank = 0; rank < team.size; rank++)
        extent = dbn_join_extents(extent, all[rank].extent);
    operand bytes = {{all->rounded, dbn_stride(values.cols)}, dbn_grid_for(extent, levels)};
    if (goes_right) bytes.grid.zero = 0; /* since bytes are signed there */
    dbn_quantise(own, bytes.grid, dbn_subkey(dbn_next_key(context), context->team.rank),
                 dbn_quads_at(bytes.quads, 0, cols.begin));
    dbn_barrier(team);
    return bytes;
}

static int largest_byte(dbn_grid grid) { return grid.zero + grid.levels; }

static void fill(float *to, size_t count, float value) {
    for (size_t c = 0; c < count; c += LANES) store(to + c, splat(value));
}

static dbn_range part_from(size_t begin, size_t length, size_t end) {
    return (dbn_range){begin, dbn_min(begin + length, end)};
}

/* A panel's rows lie too far apart for the processor to foresee them. */
static void fetch_panel(const int32_t *panel, size_t stride, dbn_range rows) {
    DBN_EACH(k, rows)
        for (size_t c = 0; c < DBN_BYTE_PANEL; c += DBN_PAD)
            __builtin_prefetch(panel + k * stride + c, 0, 2);
}

/* Returns the number of strips. */
static size_t list_rows(member *me, dbn_quads left, size_t rows, size_t depth,
                        size_t right_stride) {
    dbn_strip_room room = me->room;
    dbn_strip *next = me->strips;
    for (size_t first = 0; first < rows; first += 4) {
        dbn_strip four =
            dbn_list_along(dbn_quads_at(left, first, 0).data, depth, right_stride, &room);
        if (!dbn_pays_to_split(&four)) *next++ = four;
        else
            DBN_EACH(r, part_from(first, 4, rows)) *next++ = dbn_list_one(&four, r - first, &room);
    }
    return (size_t)(next - me->strips);
}

static void up(dbn_context *context, const dbn_layer *layer, dbn_matrix visible, const float *bias,
               dbn_region own, dbn_matrix out) {
    member *me = member_of(context, layer);
    size_t size = layer->visible.size, depth = dbn_ceil_div(size, 4);
    if (needs_floats(me, visible, size)) {
        dbn_dense.up(context, layer, visible, bias, own, out);
        return;
    }
    bool is_shared = dbn_splits_columns(context, &layer->hidden, visible.rows);
    visible = dbn_block(visible, own.rows, dbn_upto(size));
    out = dbn_block(out, own.rows, own.cols);
    operand left = round_operand(context, layer, is_shared, visible, UP_LEVELS, false);
    dbn_grid grid = left.grid;
    dbn_quads right = copy_at(layer, 0, own.cols.begin);
    size_t strips = list_rows(me, left.quads, visible.rows, depth, right.stride);
    const int32_t *corrections =
        dbn_correct_for(grid.zero, right, depth, out.cols, me->corrections);
    size_t each = dbn_ceil_div(depth, dbn_max(strips, 1));
    fill(me->steps, DBN_BYTE_PANEL, dbn_step_of(grid) * dbn_step_of(me->grid));
    for (size_t c = 0; c < out.cols; c += DBN_BYTE_PANEL) {
        dbn_byte_product product = {.right = right.data + c,
                                    .corrections = corrections ? corrections + c : NULL,
                                    .steps = me->steps,
                                    .bias = bias ? bias + own.cols.begin + c : NULL,
                                    .largest_term = largest_byte(grid) * 128};
        for (size_t i = 0, row = 0; i < strips; row += me->strips[i++].height) {
            fetch_panel(right.data + c + DBN_BYTE_PANEL, right.stride,
                        part_from(i * each, each, depth));
            product.out = dbn_block(out, part_from(row, me->strips[i].height, out.rows),
                                    part_from(c, DBN_BYTE_PANEL, out.cols));
            dbn_multiply_bytes(&me->strips[i], &product);
        }
    }
}

/* Writes the transpose of `from`, which has up to DBN_PAD rows, plus the bias. */
static void turn_back(dbn_matrix from, const float *bias, dbn_matrix out) {
    for (size_t c = 0; c < from.rows; c += LANES)
        for (size_t r = 0; r < out.rows; r += LANES) {
            vec tile[LANES], start = bias ? load(bias + c) : splat(0);
            DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
                tile[i] =
                    c + i < from.rows ? load(from.data + (c + i) * from.stride + r) : splat(0);
            vec_transpose(tile);
            DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
                if (r + i < out.rows) store(out.data + (r + i) * out.stride + c, start + tile[i]);
        }
}

/* The batch lies in the lanes, so the weights need no second copy: only their blocks flipped. */
static void down(dbn_context *context, const dbn_layer *layer, dbn_matrix hidden, const float *bias,
                 dbn_region own, dbn_matrix out) {
    member *me = member_of(context, layer);
    size_t size = layer->hidden.size, depth = dbn_ceil_div(size, 4);
    if (needs_floats(me, hidden, size)) {
        dbn_dense.down(context, layer, hidden, bias, own, out);
        return;
    }
    bool is_shared = dbn_splits_columns(context, &layer->visible, hidden.rows);
    hidden = dbn_block(hidden, own.rows, dbn_upto(size));
    operand batch = round_operand(context, layer, is_shared, hidden, DOWN_LEVELS, true);
    dbn_grid grid = batch.grid;
    dbn_matrix turned = {me->transpose, DBN_PAD, hidden.rows, dbn_stride(hidden.rows)};
    dbn_quads right = {me->right, dbn_padded(hidden.rows)};
    dbn_transpose_quads(batch.quads, hidden.rows, size, right);
    fill(me->steps, hidden.rows, dbn_step_of(grid) * dbn_step_of(me->grid));
    dbn_byte_product product = {
        .right = right.data,
        .corrections = dbn_correct_for(WEIGHT_ZERO, right, depth, hidden.rows, me->corrections),
        .steps = me->steps,
        .largest_term = grid.levels * 255};
    dbn_strip strip = {me->room.blocks, me->room.offsets, depth, 4};
    for (size_t k = 0; k < depth; k++) strip.offsets[k] = k * right.stride;
    for (size_t first = own.cols.begin; first < own.cols.end; first += DBN_PAD) {
        dbn_range units = part_from(first, DBN_PAD, own.cols.end);
        for (size_t unit = first; unit < units.end; unit += 4) {
            const int32_t *weights = copy_at(layer, unit, 0).data;
            for (size_t c = 0; c < size; c += FLIPPED_QUADS) {
                __builtin_prefetch(weights + layer->weights.stride + c, 0, 2);
                flip_blocks(weights + c, strip.blocks + c, WEIGHT_ZERO);
            }
            product.out = dbn_rows(turned, unit - first, 4);
            dbn_multiply_bytes(&strip, &product);
        }
        turn_back(dbn_top(turned, units.end - first), bias ? bias + first : NULL,
                  dbn_block(out, own.rows, units));
    }
}

/* Multiplies one strip of a gradient into the thread's tile, and hands it to the rule. */
static void apply_rule(dbn_context *context, const dbn_layer *layer, const dbn_strip *strip,
                       dbn_byte_product *product, dbn_matrix weights, const dbn_rule *rule) {
    size_t offset = (size_t)(weights.data - layer->weights.data);
    product->out =
        (dbn_matrix){dbn_own(context)->tile, weights.rows, weights.cols, dbn_stride(weights.cols)};
    dbn_multiply_bytes(strip, product);
    for (size_t r = 0; r < weights.rows; r++)
        rule->apply(rule->argument,
                    &(dbn_run){offset + r * weights.stride, whole_vectors(weights.cols),
                               dbn_row(product->out, r), true,
                               product->upcoming[0] - layer->weights.data + r * weights.stride});
}

/* With a rule, as `update`; without, as `descend`. */
static void step(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                 const dbn_rule *rule, float keep, float scale) {
    member *me = member_of(context, layer);
    dbn_region own = dbn_own_weights(context, layer);
    dbn_range batch = dbn_upto(gradient->inputs.rows);
    dbn_matrix inputs = dbn_block(gradient->inputs, batch, own.rows);
    dbn_range made = dbn_part(context->team, own.cols.end, DBN_PAD);
    int8 *self = layer->state;
    dbn_quads right = self->deltas;
    dbn_key key = dbn_subkey(dbn_next_key(context), context->team.rank);
    dbn_quantise_columns(dbn_block(gradient->deltas, batch, made), DELTA_LEVELS, dbn_subkey(key, 0),
                         dbn_quads_at(right, 0, made.begin), self->delta_steps + made.begin);
    operand left = round_operand(context, layer, false, inputs, INPUT_LEVELS, false);
    size_t depth = dbn_ceil_div(batch.end, 4), strips = dbn_ceil_div(inputs.cols, 4);
    dbn_strip_room room = me->room;
    for (size_t i = 0; i < strips; i++)
        me->strips[i] =
            dbn_list_down(dbn_quads_at(left.quads, 0, 4 * i), depth, right.stride, &room);
    dbn_barrier(context->team);
    for (size_t c = 0; c < own.cols.end; c += LANES)
        store(me->steps + c, scale * dbn_step_of(left.grid) * load(self->delta_steps + c));
    const int32_t *corrections =
        dbn_correct_for(left.grid.zero, right, depth, own.cols.end, me->corrections);

    size_t width = dbn_min(DBN_TILE_COLS, dbn_max(256, CACHED_QUADS / depth / 64 * 64));
    /* Each step starts with the weights that the last one left in cache. */
    bool backwards = me->goes_backwards = !me->goes_backwards;
    ptrdiff_t ahead = (backwards ? -4 : 4) * (ptrdiff_t)layer->weights.stride;
    for (size_t n = 0, panels = dbn_ceil_div(own.cols.end, width); n < panels; n++) {
        size_t c = (backwards ? panels - 1 - n : n) * width;
        dbn_range cols = part_from(c, width, own.cols.end);
        dbn_byte_product product = {.right = right.data + c,
                                    .corrections = corrections ? corrections + c : NULL,
                                    .steps = me->steps + c,
                                    .keep = keep,
                                    .largest_term = largest_byte(left.grid) * DELTA_LEVELS,
                                    .copy_gain = dbn_gain_of(me->grid),
                                    .upcoming_stride = layer->weights.stride};
        for (size_t k = 0; k < strips; k++) {
            size_t i = backwards ? strips - 1 - k : k;
            if (!rule && keep == 1 && !me->strips[i].count) continue;
            dbn_range rows = part_from(own.rows.begin + 4 * i, 4, own.rows.end);
            dbn_quads copy = copy_at(layer, rows.begin, cols.begin);
            dbn_key copy_key = dbn_subkey(key, 1 + c * strips + i);
            dbn_matrix weights = dbn_block(layer->weights, rows, cols);
            ptrdiff_t next = weights.data - layer->weights.data + ahead;
            product.upcoming[0] = layer->weights.data + next;
            if (rule) {
                for (size_t s = 0; s < 2 && rule->state[s]; s++)
                    product.upcoming[1 + s] = rule->state[s] + next;
                apply_rule(context, layer, &me->strips[i], &product, weights, rule);
                dbn_quantise(weights, me->grid, copy_key, copy);
            } else {
                product.out = weights;
                product.copy = copy.data, product.copy_key = copy_key;
                dbn_multiply_bytes(&me->strips[i], &product);
            }
        }
    }
}

static bool steps_in_floats(const dbn_context *context, const dbn_layer *layer,
                            const dbn_gradient *gradient) {
    return member_of(context, layer)->is_coarse || gradient->inputs.rows > MOST_DEPTH;
}

static void update(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                   const dbn_rule *rule) {
    if (!steps_in_floats(context, layer, gradient)) step(context, layer, gradient, rule, 0, 1);
    else dbn_dense.update(context, layer, gradient, rule);
}

static void descend(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                    float keep, float scale) {
    if (!steps_in_floats(context, layer, gradient))
        step(context, layer, gradient, NULL, keep, scale);
    else dbn_dense.descend(context, layer, gradient, keep, scale);
}

const dbn_connection dbn_int8 = {"int8", up, down, update, descend, create, renew, false, true};
