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

/* One thread's. */
typedef struct {
    float largest, total; /* of its own weights' sizes */
    dbn_grid grid;
    bool is_coarse, goes_backwards;
    int32_t *left, *right, *corrections;
    dbn_strip *strips, room;
    float *steps, *transpose;
} member;

typedef struct {
    dbn_quads weights;
    member *members;
} int8;

static void *create(dbn_arena *arena, const dbn_layer *layer, size_t threads) {
    size_t rows = dbn_padded(arena->most_rows), stride = layer->weights.stride;
    size_t cols = dbn_padded(dbn_max(layer->visible.size, layer->hidden.size));
    size_t cells = dbn_stride(rows) * dbn_stride(cols), longest = dbn_max(rows, cols);
    int8 *self = DBN_NEW(arena, int8, 1);
    *self = (int8){{DBN_NEW(arena, int32_t, dbn_ceil_div(layer->visible.size, 4) * stride), stride},
                   DBN_NEW(arena, member, threads)};
    for (size_t rank = 0; rank < threads; rank++)
        self->members[rank] = (member){
            .left = DBN_NEW(arena, int32_t, cells / 4),
            .right = DBN_NEW(arena, int32_t, cells / 4),
            .corrections = DBN_NEW(arena, int32_t, longest),
            .strips = DBN_NEW(arena, dbn_strip, longest / 4),
            .room = {DBN_NEW(arena, int32_t, cells / 4), DBN_NEW(arena, size_t, cells / 16)},
            .steps = DBN_NEW(arena, float, longest + DBN_BYTE_PANEL),
            .transpose = DBN_NEW(arena, float, cells)};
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
    me->grid = (dbn_grid){limit, 127, 0};
    me->is_coarse = !(dbn_step_of(me->grid) < COARSEST_STEP && dbn_step_of(me->grid) < mean);
    dbn_key key = dbn_subkey(dbn_next_key(context), context->team.rank);
    if (!me->is_coarse)
        dbn_quantise(weights, me->grid, key, copy_at(layer, own.rows.begin, own.cols.begin));
}

static bool needs_floats(const member *me, dbn_matrix from, size_t depth) {
    return me->is_coarse || from.rows < LEAST_ROWS || depth > MOST_DEPTH;
}

/* Lists `count` strips, which begin `apart` quads from each other in the member's left side. */
static void list_strips(member *me, size_t count, size_t apart, size_t step, size_t depth,
                        size_t right_stride) {
    dbn_strip next = me->room;
    for (size_t i = 0; i < count; i++) {
        dbn_list_blocks(me->left + i * apart, step, depth, right_stride, &next);
        me->strips[i] = next;
        next.blocks += 4 * next.count, next.offsets += next.count;
    }
}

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

static void up(dbn_context *context, const dbn_layer *layer, dbn_matrix visible, const float *bias,
               dbn_region own, dbn_matrix out) {
    member *me = member_of(context, layer);
    size_t size = layer->visible.size, depth = dbn_ceil_div(size, 4);
    if (needs_floats(me, visible, size)) {
        dbn_dense.up(context, layer, visible, bias, own, out);
        return;
    }
    visible = dbn_block(visible, own.rows, dbn_upto(size));
    out = dbn_block(out, own.rows, own.cols);
    dbn_grid grid = dbn_grid_for(visible);
    dbn_quads left = {me->left, dbn_stride(size)}, right = copy_at(layer, 0, own.cols.begin);
    size_t strips = dbn_ceil_div(visible.rows, 4);
    dbn_quantise(visible, grid, dbn_next_key(context), left);
    for (size_t i = 0; i < strips * left.stride; i += FLIPPED_QUADS)
        flip_blocks(left.data + i, left.data + i, 0);
    list_strips(me, strips, left.stride, 4, depth, right.stride);
    const int32_t *corrections =
        dbn_correct_for(grid.zero, right, depth, out.cols, me->corrections);
    fill(me->steps, DBN_BYTE_PANEL, dbn_step_of(grid) * dbn_step_of(me->grid));
    for (size_t c = 0; c < out.cols; c += DBN_BYTE_PANEL) {
        dbn_byte_product product = {.right = right.data + c,
                                    .corrections = corrections ? corrections + c : NULL,
                                    .steps = me->steps,
                                    .start = bias ? bias + own.cols.begin + c : NULL,
                                    .keep = 1,
                                    .has_bits = grid.levels == 1};
        for (size_t i = 0; i < strips; i++) {
            fetch_panel(right.data + c + DBN_BYTE_PANEL, right.stride,
                        dbn_part((dbn_team){i, strips, NULL}, depth, 1));
            product.out = dbn_block(out, part_from(4 * i, 4, out.rows),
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
    hidden = dbn_block(hidden, own.rows, dbn_upto(size));
    dbn_grid grid = dbn_grid_for(hidden);
    grid = (dbn_grid){grid.largest, grid.levels == 1 ? 1 : 63, 0}; /* it faces all eight bits */
    dbn_matrix turned = {me->transpose, size, hidden.rows, dbn_stride(hidden.rows)};
    dbn_quads right = {me->right, dbn_padded(hidden.rows)};
    dbn_transpose(hidden, turned.data, turned.stride);
    dbn_quantise(turned, grid, dbn_next_key(context), right);
    fill(me->steps, hidden.rows, dbn_step_of(grid) * dbn_step_of(me->grid));
    dbn_byte_product product = {
        .right = right.data,
        .corrections = dbn_correct_for(WEIGHT_ZERO, right, depth, hidden.rows, me->corrections),
        .steps = me->steps,
        .has_bits = grid.levels == 1};
    dbn_strip strip = {me->room.blocks, me->room.offsets, depth};
    for (size_t k = 0; k < depth; k++) strip.offsets[k] = k * right.stride;
    for (size_t first = own.cols.begin; first < own.cols.end; first += DBN_PAD) {
        dbn_range units = part_from(first, DBN_PAD, own.cols.end);
        for (size_t unit = first; unit < units.end; unit += 4) {
            const int32_t *weights = copy_at(layer, unit, 0).data;
            for (size_t c = 0; c < size; c += FLIPPED_QUADS)
                flip_blocks(weights + c, strip.blocks + c, WEIGHT_ZERO);
            product.out = dbn_rows(turned, unit - first, 4);
            dbn_multiply_bytes(&strip, &product);
        }
        turn_back(dbn_top(turned, units.end - first), bias ? bias + first : NULL,
                  dbn_block(out, own.rows, units));
    }
}

/* With a rule, as `update`; without, as `descend`. */
static void step(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                 dbn_rule rule, const void *argument, float keep, float scale) {
    member *me = member_of(context, layer);
    dbn_region own = dbn_own_weights(context, layer);
    dbn_range batch = dbn_upto(gradient->inputs.rows);
    dbn_matrix inputs = dbn_block(gradient->inputs, batch, own.rows);
    dbn_matrix deltas = dbn_block(gradient->deltas, batch, own.cols);
    dbn_quads left = {me->left, dbn_stride(inputs.cols)},
              right = {me->right, dbn_stride(deltas.cols)};
    dbn_grid grid = dbn_grid_for(inputs);
    dbn_key key = dbn_subkey(dbn_next_key(context), context->team.rank);
    size_t depth = dbn_ceil_div(batch.end, 4), strips = dbn_ceil_div(inputs.cols, 4);
    dbn_quantise(inputs, grid, dbn_subkey(key, 0), left);
    dbn_quantise_columns(deltas, dbn_subkey(key, 1), right, scale * dbn_step_of(grid), me->steps);
    list_strips(me, strips, 4, left.stride, depth, right.stride);
    const int32_t *corrections =
        dbn_correct_for(grid.zero, right, depth, deltas.cols, me->corrections);

    size_t width = dbn_min(DBN_TILE_COLS, dbn_max(256, CACHED_QUADS / depth / 64 * 64));
    /* Each step starts with the weights that the last one left in cache. */
    bool backwards = me->goes_backwards = !me->goes_backwards;
    ptrdiff_t ahead = (backwards ? -4 : 4) * (ptrdiff_t)layer->weights.stride;
    for (size_t n = 0, panels = dbn_ceil_div(deltas.cols, width); n < panels; n++) {
        size_t c = (backwards ? panels - 1 - n : n) * width;
        dbn_range cols = part_from(own.cols.begin + c, width, own.cols.end);
        dbn_byte_product product = {.right = right.data + c,
                                    .corrections = corrections ? corrections + c : NULL,
                                    .steps = me->steps + c,
                                    .keep = keep,
                                    .ahead = rule ? 0 : ahead,
                                    .has_bits = grid.levels == 1};
        for (size_t k = 0; k < strips; k++) {
            size_t i = backwards ? strips - 1 - k : k;
            if (!rule && keep == 1 && !me->strips[i].count) continue;
            dbn_range rows = part_from(own.rows.begin + 4 * i, 4, own.rows.end);
            dbn_matrix weights = product.out = dbn_block(layer->weights, rows, cols);
            if (rule)
                product.out.data = dbn_own(context)->tile,
                product.out.stride = dbn_stride(weights.cols);
            else product.start = weights.data, product.start_stride = weights.stride;
            dbn_multiply_bytes(&me->strips[i], &product);
            for (size_t r = 0; rule && r < weights.rows; r++) {
                size_t offset = (rows.begin + r) * weights.stride + cols.begin;
                rule(argument, (dbn_run){offset, whole_vectors(weights.cols),
                                         dbn_row(product.out, r), true, (ptrdiff_t)offset + ahead});
            }
            dbn_quantise(weights, me->grid, dbn_subkey(key, 2 + c * strips + i),
                         copy_at(layer, rows.begin, cols.begin));
        }
    }
}

static bool steps_in_floats(const dbn_context *context, const dbn_layer *layer,
                            const dbn_gradient *gradient) {
    return member_of(context, layer)->is_coarse || gradient->inputs.rows > MOST_DEPTH;
}

static void update(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                   dbn_rule rule, const void *argument) {
    if (!steps_in_floats(context, layer, gradient))
        step(context, layer, gradient, rule, argument, 0, 1);
    else dbn_dense.update(context, layer, gradient, rule, argument);
}

static void descend(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                    float keep, float scale) {
    if (!steps_in_floats(context, layer, gradient))
        step(context, layer, gradient, NULL, NULL, keep, scale);
    else dbn_dense.descend(context, layer, gradient, keep, scale);
}

const dbn_connection dbn_int8 = {"int8", up, down, update, descend, create, renew, false};
