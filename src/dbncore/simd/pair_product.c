#include "simd/pair_product.h"

enum { MOST_VECTORS = 12 };

DBN_INLINE ivec join_halves(uvec low, uvec high) { return (ivec)((low & 0xFFFF) | high << 16); }

void dbn_pair_up(dbn_quads from, size_t depth, size_t cols, int32_t *to) {
    for (size_t k = 0; k < depth; k++, from.data += from.stride, to += from.stride)
        for (size_t c = 0; c < cols; c += 2 * LANES) {
            uvec low = (uvec)load_quads(from.data + c),
                 high = (uvec)load_quads(from.data + c + LANES);
            store_quads(to + c / 2, join_halves(low, high));
            store_quads(to + (from.stride + c) / 2, join_halves(low >> 16, high >> 16));
        }
}

void dbn_pair_transpose(dbn_quads from, size_t rows, size_t cols, dbn_quads to) {
#if HAS_NARROW_SUMS
    ivec order = 0x05010400 + (lane_numbers() & 1) * 0x02020202 + (lane_numbers() & 2) * 0x04040404;
    for (size_t r = 0; r < rows; r += 2 * LANES)
        for (size_t c = 0; c < cols; c += 4) {
            native blocks[2];
            DBN_UNROLLED_FOR(size_t half = 0; half < 2; half++)
                blocks[half] = (native)X86(
                    shuffle_epi8,
                    load_blocks(dbn_quads_at(from, r + half * LANES, c).data, from.stride),
                    (native)order);
            int32_t *pairs = dbn_quads_at(to, c, r / 2).data;
            store_quads(pairs, X86(unpacklo_epi16, blocks[0], blocks[1]));
            store_quads(pairs + to.stride / 2, X86(unpackhi_epi16, blocks[0], blocks[1]));
        }
#endif
}

dbn_strip *dbn_list_pairs(const dbn_strip *four, size_t right_stride, int largest_right,
                          dbn_strip_room *room, dbn_strip *to) {
    const dbn_strip from = *four;
    const uint32_t most = (uint32_t)(INT16_MAX / largest_right);
    for (size_t row = 0; row < 4; row++) {
        dbn_strip_room next = *room;
        size_t count = 0;
        for (size_t i = 0, total = 0; i < from.count; i++) {
            uint32_t quad = (uint32_t)from.blocks[4 * i + row], size = quad * 0x01010101 >> 24;
            size_t offset = from.offsets[i];
            if ((total += size) > most) {
                *to = dbn_take_strip(room, count, 1), to++->height = 0;
                next = *room, count = 0, total = size;
            }
            DBN_UNROLLED_FOR(size_t half = 0; half < 2; half++) {
                uint32_t pair = half ? quad >> 16 : quad & 0xFFFF;
                next.blocks[count] = (int32_t)(pair * 0x10001);
                next.offsets[count] = offset + half * right_stride / 2;
                count += pair != 0;
            }
        }
        *to++ = dbn_take_strip(room, count, 1);
    }
    return to;
}

/* Part of a row of the output. */
typedef struct {
    const int32_t *right;
    const float *steps, *start; /* which may be NULL */
    float *out;
    size_t cols;
} panel;

DBN_INLINE void write_sums(const ivec *sums, panel at, const float *start, size_t vectors) {
    DBN_UNROLLED_FOR(size_t v = 0; v < 2 * vectors; v++) {
        if (v == 2 * vectors - 1 && v * LANES >= at.cols) break;
        ivec sum = (v % 2 ? sums[v / 2] : (ivec)((uvec)sums[v / 2] << 16)) >> 16;
        vec value = __builtin_convertvector(sum, vec), step = load(at.steps + v * LANES);
        store(at.out + v * LANES,
              start ? vec_fma(value, step, load(start + v * LANES)) : value * step);
    }
}

DBN_INLINE void multiply_panel(dbn_strip left, panel at, size_t vectors) {
    ivec sums[MOST_VECTORS];
    DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) sums[v] = (ivec){0};
    for (size_t i = 0; i < left.count; i++) {
        const int32_t *right = in_one_register(at.right + left.offsets[i]);
        ivec pair = splat_quad(left.blocks[i]);
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++)
            sums[v] = add_dots(sums[v], pair, load_quads(right + v * LANES), DBN_NARROW);
    }
    if (at.start) write_sums(sums, at, at.start, vectors);
    else write_sums(sums, at, NULL, vectors);
}

#define EACH_WIDTH(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#define KERNEL(vectors) \
    static void multiply_##vectors(const dbn_strip *left, const panel *at) { \
        multiply_panel(*left, *at, vectors); \
    }
#define KERNEL_NAME(vectors) [vectors] = multiply_##vectors,
EACH_WIDTH(KERNEL)

static void fetch(const dbn_byte_product *p, size_t row, dbn_range cols) {
    for (size_t i = 0; i < DBN_MOST_UPCOMING && p->upcoming[i]; i++)
#pragma GCC unroll 4
        for (size_t c = cols.begin; c < cols.end; c += DBN_PAD)
            __builtin_prefetch(p->upcoming[i] + row * p->upcoming_stride + c, 0, 2);
}

void dbn_multiply_pairs(const dbn_strip *left, const dbn_byte_product *p) {
    static void (*const kernels[])(const dbn_strip *, const panel *) = {EACH_WIDTH(KERNEL_NAME)};
    size_t vectors = dbn_ceil_div(p->out.cols, 2 * LANES);
    size_t width = 2 * LANES * dbn_ceil_div(vectors, dbn_ceil_div(vectors, MOST_VECTORS));
    for (size_t row = 0; row < p->out.rows; row++) {
        float *out = dbn_row(p->out, row);
        const float *start = p->keep ? out : p->bias;
        for (size_t c = 0; p->keep && p->keep != 1 && c < p->out.cols; c += LANES)
            store(out + c, p->keep * load(out + c));
        do {
            for (size_t c = 0; c < p->out.cols; c += width) {
                dbn_range cols = dbn_range_from(c, width, p->out.cols);
                panel at = {p->right + c / 2, p->steps + c, start ? start + c : NULL, out + c,
                            cols.end - c};
                if (left->height) fetch(p, row, cols);
                if (left->count || start != out)
                    kernels[dbn_ceil_div(at.cols, 2 * LANES)](left, &at);
            }
            start = out;
        } while (!left++->height);
    }
}
