#include "model/blocks.h"

typedef struct {
    size_t count;
    dbn_region *regions; /* cut at whole cache lines, so that the kernels can take them */
} blocks;

static void pass(dbn_context *context, const dbn_layer *layer, bool goes_down, dbn_matrix from,
                 const float *bias, dbn_region own, dbn_matrix out) {
    const blocks *self = layer->state;
    for (const dbn_region *block = self->regions; block < self->regions + self->count; block++) {
        dbn_layer part = {.connection = &dbn_dense,
                          .weights = dbn_block(layer->weights, block->rows, block->cols)};
        part.visible.size = part.weights.rows, part.hidden.size = part.weights.cols;
        dbn_range inputs = goes_down ? block->cols : block->rows;
        dbn_range outputs = goes_down ? block->rows : block->cols;
        (goes_down ? dbn_dense.down : dbn_dense.up)(
            context, &part, dbn_block(from, own.rows, inputs), bias ? bias + outputs.begin : NULL,
            (dbn_region){own.rows, dbn_upto(outputs.end - outputs.begin)},
            dbn_block(out, own.rows, outputs));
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

static const dbn_connection by_blocks = {.name = "blocks", .up = up, .down = down};

static bool is_zero(const float *line) {
    ivec any = {0};
    DBN_UNROLLED_FOR(size_t i = 0; i < DBN_PAD; i += LANES) any |= load(line + i) != 0;
    return !lane_bits(any);
}

/* Returns the first column of the first line that is not zero, or else `limit`. */
static size_t first_used(const float *row, size_t limit) {
    size_t begin = 0;
    while (begin < limit && is_zero(row + begin)) begin += DBN_PAD;
    return begin;
}

/* Returns the end of the last line that is not zero, or else `limit`. */
static size_t end_of_used(const float *row, size_t limit, size_t end) {
    while (end > limit && is_zero(row + end - DBN_PAD)) end -= DBN_PAD;
    return end;
}

void dbn_use_blocks(dbn_arena *arena, dbn_layer *layer) {
    dbn_matrix weights = layer->weights;
    if (dbn_row(weights, 0)[weights.cols - 1] != 0) return; /* most layers stop here */
    size_t width = dbn_padded(weights.cols), *begins = DBN_NEW(arena, size_t, weights.rows);
    for (size_t r = weights.rows, begin = width; r--;) /* of this row and those below it */
        begins[r] = begin = first_used(dbn_row(weights, r), begin);

    blocks *self = DBN_NEW(arena, blocks, 1);
    self->regions = DBN_NEW(arena, dbn_region, dbn_ceil_div(weights.rows, DBN_PAD));
    size_t first_row = 0, first_col = 0;
    for (size_t r = 0, end = 0; r < weights.rows && end < width; r++) {
        if (r % DBN_PAD == 0 && first_col < end && end <= begins[r]) {
            self->regions[self->count++] = (dbn_region){{first_row, r}, {first_col, end}};
            first_row = r, first_col = end;
        }
        end = end_of_used(dbn_row(weights, r), end, width);
    }
    self->regions[self->count++] =
        (dbn_region){{first_row, weights.rows}, {first_col, weights.cols}};
    if (self->count > 1) layer->connection = &by_blocks, layer->state = self;
}
