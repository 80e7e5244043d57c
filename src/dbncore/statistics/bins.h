/* Cuts a column into bins of about equal mass, and draws values from within them. */
#pragma once
#include "statistics/people.h"

enum { DBN_MAX_LEVELS = 100, DBN_MAX_DECIMALS = 8 };

/* Some values, and the number of each one's bin. */
typedef struct {
    dbn_vector values;
    dbn_codes bins;
} dbn_bins;

/* Cuts at quantiles, between different values. A few values get a bin each. */
dbn_bins dbn_number_bins(dbn_call *call, dbn_distinct distinct, size_t count);
/* Gives the commonest levels a bin each, and pools the others in their order. */
dbn_bins dbn_level_bins(dbn_call *call, dbn_distinct distinct);
/* Merges neighbouring bins of some numbers until each holds enough people. */
dbn_bins dbn_pooled(dbn_call *call, dbn_bins bins, dbn_distinct distinct, dbn_people *people);
/* The bin of the known value nearest to each. A missing one comes after the bins. */
dbn_codes dbn_bins_of(dbn_call *call, dbn_bins bins, dbn_vector values);

dbn_bins dbn_as_bins(dbn_call *call, dbn_value value);
dbn_value dbn_of_bins(dbn_call *call, dbn_bins bins);

/* How many decimals all but a few values have, or -1 if there is no end to them. */
int dbn_count_decimals(dbn_vector values);
int dbn_as_decimals(dbn_call *call, dbn_value value);

/* All of a column's values, sorted by their bins and then within them. */
typedef struct {
    dbn_bins cells;
    size_t *starts;     /* of each bin, and of the next */
    bool is_continuous; /* there are values between those seen */
    int decimals;
    bool *is_single; /* NULL until a draw needs it */
} dbn_quantiles;

dbn_quantiles dbn_sort_into(dbn_call *call, dbn_vector values, dbn_codes bins, bool is_number,
                            int decimals);
/* Cuts a column by its own values. */
dbn_quantiles dbn_binned(dbn_call *call, dbn_vector values, bool is_number, size_t count,
                         dbn_people *people, int decimals);
/* A bin that it does not have is empty. */
dbn_vector dbn_bin_values(const dbn_quantiles *quantiles, size_t bin);
/* A quantile of a bin, or NaN if that is empty. Between single values it is interpolated. */
double dbn_value_in(dbn_call *call, dbn_quantiles *quantiles, size_t bin, double fraction);

dbn_quantiles dbn_as_quantiles(dbn_call *call, dbn_value value);
dbn_value dbn_of_quantiles(dbn_call *call, dbn_quantiles quantiles);
