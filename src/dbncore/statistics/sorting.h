/* Orders, ranks and quantiles. Missing values sort last. */
#pragma once
#include "statistics/vectors.h"

#define DBN_GAUSSIAN_IQR 1.349 /* in standard deviations */

/* The positions of the values from the least up. Equal ones keep their order. */
size_t *dbn_order(dbn_call *call, dbn_vector values);
/* The same from the largest down. */
size_t *dbn_order_down(dbn_call *call, dbn_vector values);
/* Sorts an order of the values again in place, so that the earlier one breaks ties. */
void dbn_reorder(dbn_call *call, dbn_vector values, size_t *order);
/* Those that are present. */
dbn_vector dbn_sorted(dbn_call *call, dbn_vector values);

/* Whole numbers from 0 to below `limit`. */
typedef struct {
    size_t *at;
    size_t size, limit;
} dbn_codes;

dbn_codes dbn_codes_new(dbn_call *call, size_t size, size_t limit);
dbn_codes dbn_codes_of(dbn_call *call, dbn_vector numbers);
dbn_value dbn_of_codes(dbn_call *call, dbn_codes codes);
dbn_vector dbn_count_codes(dbn_call *call, dbn_codes codes);

typedef struct {
    dbn_vector values, counts; /* of those that are present, from the least up */
    dbn_codes ranks;           /* each cell's place there; a missing one has its own, after them */
    size_t *order;
} dbn_distinct;

dbn_distinct dbn_distinct_of(dbn_call *call, dbn_vector values);
/* Numbers the different pairs of codes. */
dbn_codes dbn_pair_codes(dbn_call *call, dbn_codes one, dbn_codes other);
/* Ranks values from 0 within each class. */
size_t *dbn_ranks_within(dbn_call *call, dbn_codes classes, dbn_vector values);

/* The rows in the order of their codes. Those of code k run from starts[k] to starts[k + 1]. */
typedef struct {
    size_t *rows, *starts;
    size_t count;
} dbn_groups;

dbn_groups dbn_groups_of(dbn_call *call, dbn_codes codes);

static inline size_t dbn_group_size(dbn_groups groups, size_t code) {
    return groups.starts[code + 1] - groups.starts[code];
}

#define DBN_EACH_MEMBER(row, groups, code) \
    for (const size_t *row = (groups).rows + (groups).starts[code]; \
         row < (groups).rows + (groups).starts[(code) + 1]; row++)

/* The rest take sorted values, and those that give one give NaN if there are none. */
size_t dbn_count_below(dbn_vector sorted, double value);
size_t dbn_count_up_to(dbn_vector sorted, double value);
/* A tie goes to the lower. */
size_t dbn_nearest(dbn_vector sorted, double value);
double dbn_interpolate(dbn_vector sorted, const double *heights, double value);
/* `pick` rounds a place between two values to one of them, as ceil does. NULL interpolates. */
double dbn_quantile(dbn_vector sorted, double fraction, double (*pick)(double));
double dbn_median(dbn_call *call, dbn_vector unsorted);
