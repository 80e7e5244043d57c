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

DBN_INLINE dbn_pairs *end_list(dbn_pairs *list, uint64_t *end, bool ends_row) {
    list->end = list[1].begin = end, list->ends_row = ends_row;
    return list + 1;
}

dbn_pairs *dbn_list_pairs(const dbn_strip *four, size_t right_stride, int largest_right,
                          dbn_pairs *to) {
    const dbn_strip from = *four;
    const uint32_t most = (uint32_t)(INT16_MAX / largest_right);
    const uint64_t to_second = right_stride / 2 << 16;
    uint64_t *next = to->begin;
    for (size_t row = 0; row < 4; row++) {
        uint32_t total = 0;
        for (size_t i = 0; i < from.count; i++) {
            uint32_t quad = (uint32_t)from.blocks[4 * i + row], size = quad * 0x01010101 >> 24;
            uint64_t place = from.offsets[i] << 16;
            if (__builtin_expect((total += size) > most, false))
                to = end_list(to, next, false), total = size;
            *next = place + (quad & 0xFFFF), next += (quad & 0xFFFF) != 0;
            *next = place + to_second + (quad >> 16), next += quad >> 16 != 0;
        }
        to = end_list(to, next, true);
    }
    return to;
}

DBN_INLINE ivec splat_pair(const uint64_t *listed) {
    typedef uint16_t pairs __attribute__((vector_size(4 * LANES)));
    uint16_t pair;
    memcpy(&pair, in_one_register(listed), sizeof pair); /* a load broadcasts for free */
    return (ivec)((pairs){0} + pair);
}

DBN_INLINE void multiply_panel(const dbn_pairs *left, const dbn_byte_product *p, size_t row,
                               size_t col, const float *start, size_t vectors) {
    for (size_t i = 0; left->ends_row && i < DBN_MOST_UPCOMING && p->upcoming[i]; i++) {
        const float *upcoming = in_one_register(p->upcoming[i] + row * p->upcoming_stride + col);
        DBN_UNROLLED_FOR(size_t c = 0; c < 2 * vectors * LANES; c += DBN_PAD)
            __builtin_prefetch(upcoming + c, 0, 2);
    }
    const int32_t *panel = p->right + col / 2;
    const float *steps = in_one_register(p->steps + col);
    float *out = in_one_register(p->out.data + row * p->out.stride + col);
    if (left->begin == left->end && start == out) return;

    ivec sums[MOST_VECTORS];
    DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) sums[v] = (ivec){0};
    for (const uint64_t *listed = left->begin, *end = left->end; listed != end; listed++) {
        const int32_t *right = in_one_register(panel + (*listed >> 16));
        ivec pair = splat_pair(listed);
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++)
            sums[v] = add_dots(sums[v], pair, load_quads(right + v * LANES), DBN_NARROW);
    }
    DBN_UNROLLED_FOR(size_t v = 0; v < 2 * vectors; v++) {
        if (v == 2 * vectors - 1 && col + v * LANES >= p->out.cols) break;
        uvec sum = v % 2 ? (uvec)sums[v / 2] & 0xFFFF0000 : (uvec)sums[v / 2] << 16;
        store(out + v * LANES, vec_fma(__builtin_convertvector((ivec)sum, vec),
                                       load(steps + v * LANES), load(start + v * LANES)));
    }
}

typedef void kernel(const dbn_pairs *left, const dbn_byte_product *p, size_t row, size_t col,
                    const float *start);
#define EACH_WIDTH(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#define KERNEL(vectors) \
    static void multiply_##vectors(const dbn_pairs *left, const dbn_byte_product *p, size_t row, \
                                   size_t col, const float *start) { \
        multiply_panel(left, p, row, col, start, vectors); \
    }
#define KERNEL_NAME(vectors) [vectors] = multiply_##vectors,
EACH_WIDTH(KERNEL)

void dbn_multiply_pairs(const dbn_pairs *left, const dbn_byte_product *p) {
    static kernel *const kernels[] = {EACH_WIDTH(KERNEL_NAME)};
    static _Alignas(64) const float zeros[2 * MOST_VECTORS * LANES];
    size_t vectors = dbn_ceil_div(p->out.cols, 2 * LANES);
    size_t each = dbn_ceil_div(vectors, dbn_ceil_div(vectors, MOST_VECTORS));
    for (size_t row = 0; row < p->out.rows; row++) {
        float *out = dbn_row(p->out, row), keep = p->keep;
        const float *start = keep ? out : p->bias;
        if (keep && keep != 1)
            for (size_t c = 0; c < p->out.cols; c += LANES) store(out + c, keep * load(out + c));
        do {
            for (size_t v = 0, col = 0; v < vectors; v += each, col += 2 * each * LANES)
                kernels[dbn_min(each, vectors - v)](left, p, row, col, start ? start + col : zeros);
            start = out;
        } while (!left++->ends_row);
    }
}
