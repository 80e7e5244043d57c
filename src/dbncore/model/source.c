#include "model/source.h"

#include <math.h>

/* Far beyond any useful input, and small enough that products with it stay finite. */
#define LARGEST_UNIT 1e9

static size_t index_at(const dbn_source *source, const void *indices, size_t i) {
    return (size_t)(source->wide_indices ? ((const int64_t *)indices)[i]
                                         : ((const int32_t *)indices)[i]);
}

/* memcpy, because NumPy arrays need not be aligned. */
#define READER(type) \
    static double type##_at(const char *cell) { \
        type value; \
        memcpy(&value, cell, sizeof value); \
        return (double)value; \
    } \
    static void read_##type(const dbn_source *source, size_t row, double *restrict cells) { \
        size_t cols = source->cols; \
        const char *first = source->cells + (ptrdiff_t)row * source->row_step; \
        if (source->row_starts) { \
            memset(cells, 0, cols * sizeof *cells); \
            size_t end = index_at(source, source->row_starts, row + 1); \
            for (size_t i = index_at(source, source->row_starts, row); i < end; i++) \
                cells[index_at(source, source->col_indices, i)] += \
                    type##_at(source->cells + i * sizeof(type)); \
        } else if (source->col_step == sizeof(type)) { \
            for (size_t i = 0; i < cols; i++) cells[i] = type##_at(first + i * sizeof(type)); \
        } else { \
            for (size_t i = 0; i < cols; i++) \
                cells[i] = type##_at(first + (ptrdiff_t)i * source->col_step); \
        } \
    }
#define READER_NAME(type) read_##type,

DBN_CELL_TYPES(READER)

void dbn_read_row(const dbn_source *source, size_t row, double *cells) {
    static void (*const readers[])(const dbn_source *, size_t,
                                   double *) = {DBN_CELL_TYPES(READER_NAME)};
    readers[source->cell_type](source, row, cells);
}

void dbn_prefetch_row(const dbn_source *source, size_t row) {
    if (source->row_starts || source->col_step > 8) return;
    const char *first = source->cells + (ptrdiff_t)row * source->row_step;
    for (ptrdiff_t byte = 0; byte < (ptrdiff_t)source->cols * source->col_step; byte += 64)
        __builtin_prefetch(first + byte, 0, 2);
}

static inline float bounded(double z) {
    float unit = (float)z, limit = (float)LARGEST_UNIT;
    unit = unit > limit ? limit : unit;
    return unit < -limit ? -limit : unit;
}

void dbn_encode_row(const dbn_encoding *encoding, const double *cells, float *restrict units) {
    const double *offset = encoding->offset, *scale = encoding->scale;
    if (!encoding->column) {
        for (size_t i = 0; i < encoding->size; i++)
            units[i] = bounded((cells[i] - offset[i]) * scale[i]);
        return;
    }
    for (size_t i = 0; i < encoding->size; i++) {
        double z = (cells[encoding->column[i]] - offset[i]) * scale[i];
        if (encoding->kind[i] == DBN_INDICATOR && !isnan(z)) z = z == 0;
        else if (encoding->kind[i] == DBN_ASINH) z = asinh(z);
        units[i] = bounded(z);
    }
}

static void summarise_row(size_t cols, const double *restrict cells, double *restrict least,
                          double *restrict most, const double *restrict shift, double *restrict sum,
                          double *restrict squares, double *restrict present,
                          double *restrict zeros, double *restrict ones) {
    for (size_t i = 0; i < cols; i++) {
        double x = cells[i], gap = x - shift[i];
        gap = x == x ? gap : 0;
        least[i] = x < least[i] ? x : least[i];
        most[i] = x > most[i] ? x : most[i];
        sum[i] += gap;
        squares[i] += gap * gap;
        present[i] += x == x ? 1.0 : 0.0;
        zeros[i] += x == 0 ? 1.0 : 0.0;
        ones[i] += fabs(x) == 1 ? 1.0 : 0.0;
    }
}

void dbn_summarise(const dbn_source *source, const int64_t *order, dbn_range range, double *cells,
                   double *summary) {
    size_t cols = source->cols, unshifted = cols;
    double *shift = summary + DBN_SHIFT * cols, *present = summary + DBN_PRESENT * cols;
    for (size_t r = range.begin; r < range.end; r++) {
        dbn_read_row(source, order ? (size_t)order[r] : r, cells);
        if (r + 1 < range.end) dbn_prefetch_row(source, order ? (size_t)order[r + 1] : r + 1);
        if (unshifted) { /* a column's first value becomes its shift */
            unshifted = 0;
            for (size_t i = 0; i < cols; i++) {
                if (present[i]) continue;
                if (isnan(cells[i])) unshifted++;
                else shift[i] = cells[i];
            }
        }
        summarise_row(cols, cells, summary + DBN_LEAST * cols, summary + DBN_MOST * cols, shift,
                      summary + DBN_SUM * cols, summary + DBN_SQUARES * cols, present,
                      summary + DBN_ZEROS * cols, summary + DBN_ONES * cols);
    }
}
