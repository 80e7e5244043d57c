#include "statistics/bins.h"

enum { MIN_LEVEL_ROWS = 3, MAX_POOLS = 8 };
#define SPIKE 0.75 /* of a bin's mass, from which one value has a bin to itself */

/* Groups neighbouring values in about `count` runs. A spike, such as a heap of zeros, is alone. */
static dbn_codes runs_of(dbn_call *call, dbn_vector counts, double count) {
    double size = dbn_sum(counts) / count;
    DBN_UPTO(round, 3) { /* Beside a tall spike, the other values deserve finer bins. */
        double n_spikes = 0, rest = 0;
        DBN_UPTO(k, counts.size) {
            if (counts.at[k] >= SPIKE * size) n_spikes++;
            else rest += counts.at[k];
        }
        size = fmax(rest / fmax(count - n_spikes, 1), size / 2);
    }
    dbn_codes runs = dbn_codes_new(call, counts.size, 0);
    double mass = 0, last_place = 0;
    bool follows_spike = true;
    DBN_UPTO(k, counts.size) {
        bool is_spike = counts.at[k] >= SPIKE * size;
        double own = is_spike ? 0 : counts.at[k], middle = mass + own / 2;
        double place = nearbyint((middle - fmod(middle, size)) / size);
        runs.limit += is_spike || follows_spike || place > last_place;
        runs.at[k] = runs.limit - 1;
        mass += own, last_place = place, follows_spike = is_spike;
    }
    return runs;
}

dbn_bins dbn_number_bins(dbn_call *call, dbn_distinct distinct, size_t count) {
    size_t size = distinct.values.size;
    if (size > 1 && (size > count || dbn_median(call, distinct.counts) <= 1))
        return (dbn_bins){distinct.values, runs_of(call, distinct.counts, count)};
    return (dbn_bins){distinct.values, dbn_distinct_of(call, distinct.values).ranks};
}

dbn_bins dbn_level_bins(dbn_call *call, dbn_distinct distinct) {
    dbn_vector counts = distinct.counts, rare_counts = dbn_room(call, counts.size);
    size_t *commonest = dbn_order_down(call, counts);
    bool *is_rare = DBN_SCRATCH(call, bool, counts.size);
    DBN_UPTO(rank, counts.size)
        is_rare[commonest[rank]] =
            rank >= DBN_MAX_LEVELS || counts.at[commonest[rank]] < MIN_LEVEL_ROWS;
    dbn_codes bins = dbn_codes_new(call, counts.size, 0);
    DBN_UPTO(k, counts.size) {
        if (is_rare[k]) dbn_push(&rare_counts, counts.at[k]);
        else bins.at[k] = bins.limit++;
    }
    double n_pools = ceil(MAX_POOLS * dbn_sum(rare_counts) / dbn_sum(counts));
    dbn_codes pools = runs_of(call, rare_counts, n_pools);
    DBN_UPTO(k, counts.size)
        if (is_rare[k]) bins.at[k] = bins.limit + *pools.at++;
    bins.limit += pools.limit;
    return (dbn_bins){distinct.values, bins};
}

dbn_bins dbn_pooled(dbn_call *call, dbn_bins bins, dbn_distinct distinct, dbn_people *people) {
    size_t count = dbn_sum(distinct.counts), *codes = DBN_SCRATCH(call, size_t, count);
    DBN_UPTO(i, count) codes[i] = bins.bins.at[distinct.ranks.at[distinct.order[i]]];
    dbn_pool(people, distinct.order, codes, count);
    DBN_UPTO(i, count) bins.bins.at[distinct.ranks.at[distinct.order[i]]] = codes[i];
    bins.bins.limit = count ? codes[count - 1] + 1 : 0;
    return bins;
}

dbn_codes dbn_bins_of(dbn_call *call, dbn_bins bins, dbn_vector values) {
    dbn_codes found = dbn_codes_new(call, values.size, bins.bins.limit + 1);
    void *mark = call->scratch.blocks;
    dbn_distinct known = dbn_distinct_of(call, bins.values);
    size_t *by_rank = DBN_SCRATCH(call, size_t, known.ranks.limit);
    DBN_UPTO(i, bins.values.size) by_rank[known.ranks.at[i]] = bins.bins.at[i];
    DBN_UPTO(r, values.size) {
        bool has_none = isnan(values.at[r]) || !known.values.size;
        found.at[r] = has_none ? bins.bins.limit : by_rank[dbn_nearest(known.values, values.at[r])];
    }
    dbn_arena_free_to(&call->scratch, mark);
    return found;
}

dbn_bins dbn_as_bins(dbn_call *call, dbn_value value) {
    dbn_vector values = dbn_vector_in(call, value, "values", DBN_ANY);
    dbn_vector bins = dbn_vector_in(call, value, "bins", values.size);
    return (dbn_bins){values, dbn_codes_of(call, bins)};
}

dbn_value dbn_of_bins(dbn_call *call, dbn_bins bins) {
    dbn_value found = {0};
    dbn_set(call, &found, "values", dbn_of_vector(call, DBN_REALS, bins.values));
    dbn_set(call, &found, "bins", dbn_of_codes(call, bins.bins));
    return found;
}

int dbn_count_decimals(dbn_vector values) {
    double allowed = dbn_clip(dbn_count_present(values) / 20.0, 1, DBN_MIN_PEOPLE);
    for (int decimals = 0; decimals <= DBN_MAX_DECIMALS; decimals++) {
        size_t n_longer = 0;
        for (size_t i = 0; i < values.size && n_longer < allowed; i++) {
            double value = values.at[i], rounded = dbn_round(value, decimals);
            bool was_float = decimals && fabs(rounded) < 1e38 && (float)rounded == value;
            n_longer += !isnan(value) && rounded != value && !was_float;
        }
        if (n_longer < allowed) return decimals;
    }
    return -1;
}

int dbn_as_decimals(dbn_call *call, dbn_value value) {
    return (int)dbn_index(call, dbn_as_real(call, value) + 1, 20) - 1;
}

dbn_quantiles dbn_sort_into(dbn_call *call, dbn_vector values, dbn_codes bins, bool is_number,
                            int decimals) {
    dbn_distinct distinct = dbn_distinct_of(call, values);
    dbn_codes by_value = dbn_codes_new(call, dbn_count_present(values), 0);
    DBN_UPTO(i, by_value.size) {
        by_value.at[i] = bins.at[distinct.order[i]];
        by_value.limit = dbn_max(by_value.limit, by_value.at[i] + 1);
    }
    dbn_groups groups = dbn_groups_of(call, by_value);
    dbn_bins cells = {dbn_vector_new(call, by_value.size),
                      dbn_codes_new(call, by_value.size, by_value.limit)};
    DBN_UPTO(i, by_value.size) {
        cells.values.at[i] = values.at[distinct.order[groups.rows[i]]];
        cells.bins.at[i] = by_value.at[groups.rows[i]];
    }
    /* By Good and Turing, the fraction of single values is the probability of a new one. */
    bool is_continuous = is_number && dbn_count_equal(distinct.counts, 1) > 0.02 * by_value.size;
    return (dbn_quantiles){cells, groups.starts, is_continuous, decimals, NULL};
}

dbn_quantiles dbn_binned(dbn_call *call, dbn_vector values, bool is_number, size_t count,
                         dbn_people *people, int decimals) {
    dbn_distinct distinct = dbn_distinct_of(call, values);
    dbn_bins bins = is_number
                        ? dbn_pooled(call, dbn_number_bins(call, distinct, count), distinct, people)
                        : dbn_level_bins(call, distinct);
    dbn_codes own = dbn_codes_new(call, values.size, bins.bins.limit);
    DBN_UPTO(r, values.size)
        if (!isnan(values.at[r])) own.at[r] = bins.bins.at[distinct.ranks.at[r]];
    return dbn_sort_into(call, values, own, is_number, decimals);
}

dbn_vector dbn_bin_values(const dbn_quantiles *quantiles, size_t bin) {
    if (bin >= quantiles->cells.bins.limit) return (dbn_vector){quantiles->cells.values.at, 0};
    const size_t *start = quantiles->starts + bin;
    return (dbn_vector){quantiles->cells.values.at + start[0], start[1] - start[0]};
}

static bool *find_singles(dbn_call *call, dbn_vector values) {
    bool *is_single = DBN_SCRATCH(call, bool, values.size);
    dbn_distinct distinct = dbn_distinct_of(call, values);
    DBN_UPTO(i, values.size)
        is_single[i] = !isnan(values.at[i]) && distinct.counts.at[distinct.ranks.at[i]] == 1;
    return is_single;
}

double dbn_value_in(dbn_call *call, dbn_quantiles *quantiles, size_t bin, double fraction) {
    dbn_vector values = dbn_bin_values(quantiles, bin);
    if (!values.size) return NAN;
    double last = values.size - 1, place = fmax(0, fraction * values.size);
    size_t index = fmin(place, last);
    double found = values.at[index];
    if (quantiles->is_continuous) {
        if (!quantiles->is_single)
            quantiles->is_single = find_singles(call, quantiles->cells.values);
        place = dbn_clip(place - 0.5, 0, last);
        double low = values.at[(size_t)place], high = values.at[(size_t)ceil(place)];
        if (quantiles->is_single[quantiles->starts[bin] + index])
            found = low + (place - floor(place)) * (high - low);
    }
    return dbn_round(found, quantiles->decimals);
}

dbn_quantiles dbn_as_quantiles(dbn_call *call, dbn_value value) {
    dbn_bins cells = dbn_as_bins(call, value);
    return (dbn_quantiles){cells, dbn_groups_of(call, cells.bins).starts,
                           dbn_as_flag(call, dbn_field_of(call, value, "is_continuous")),
                           dbn_as_decimals(call, dbn_field_of(call, value, "decimals")), NULL};
}

dbn_value dbn_of_quantiles(dbn_call *call, dbn_quantiles quantiles) {
    dbn_value found = dbn_of_bins(call, quantiles.cells);
    dbn_set(call, &found, "is_continuous", dbn_of_number(call, DBN_FLAGS, quantiles.is_continuous));
    dbn_set(call, &found, "decimals", dbn_of_number(call, DBN_INTEGERS, quantiles.decimals));
    return found;
}
