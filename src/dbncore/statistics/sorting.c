#include "statistics/sorting.h"

enum { MAX_INSERTED = 64, DIGIT = 8 };

typedef struct {
    uint64_t key;
    size_t position;
} entry;

/* An integer that sorts as the number does. */
static uint64_t key_of(double value) {
    if (isnan(value)) return UINT64_MAX;
    uint64_t bits;
    value += 0.0; /* which makes -0 equal to 0 */
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? ~bits : bits | 1ull << 63;
}

static void insertion_sort(entry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        entry moving = entries[i];
        size_t j = i;
        for (; j && entries[j - 1].key > moving.key; j--) entries[j] = entries[j - 1];
        entries[j] = moving;
    }
}

/* Returns whichever of the two arrays ends up sorted. Digits that all keys share take no pass. */
static entry *radix_sort(entry *entries, entry *spare, size_t count) {
    uint64_t varying = 0;
    DBN_UPTO(i, count) varying |= entries[i].key ^ entries[0].key;
    for (int shift = 0; shift < 64; shift += DIGIT) {
        if (!(uint8_t)(varying >> shift)) continue;
        size_t starts[(1 << DIGIT) + 1] = {0};
        DBN_UPTO(i, count) starts[(uint8_t)(entries[i].key >> shift) + 1]++;
        DBN_UPTO(digit, 1 << DIGIT) starts[digit + 1] += starts[digit];
        DBN_UPTO(i, count) spare[starts[(uint8_t)(entries[i].key >> shift)]++] = entries[i];
        entry *sorted = spare;
        spare = entries, entries = sorted;
    }
    return entries;
}

void dbn_reorder(dbn_call *call, dbn_vector values, size_t *order) {
    void *mark = call->scratch.blocks;
    entry *entries = DBN_SCRATCH(call, entry, values.size);
    bool is_sorted = true;
    DBN_UPTO(i, values.size) {
        entries[i] = (entry){key_of(values.at[order[i]]), order[i]};
        is_sorted &= !i || entries[i - 1].key <= entries[i].key;
    }
    if (is_sorted || values.size <= MAX_INSERTED) insertion_sort(entries, values.size);
    else entries = radix_sort(entries, DBN_SCRATCH(call, entry, values.size), values.size);
    DBN_UPTO(i, values.size) order[i] = entries[i].position;
    dbn_arena_free_to(&call->scratch, mark);
}

size_t *dbn_order(dbn_call *call, dbn_vector values) {
    size_t *order = DBN_SCRATCH(call, size_t, values.size);
    DBN_UPTO(i, values.size) order[i] = i;
    dbn_reorder(call, values, order);
    return order;
}

size_t *dbn_order_down(dbn_call *call, dbn_vector values) {
    dbn_vector negated = dbn_vector_new(call, values.size);
    DBN_UPTO(i, values.size) negated.at[i] = -values.at[i];
    return dbn_order(call, negated);
}

dbn_vector dbn_sorted(dbn_call *call, dbn_vector values) {
    dbn_vector sorted = dbn_vector_new(call, dbn_count_present(values));
    size_t *order = dbn_order(call, values);
    DBN_UPTO(i, sorted.size) sorted.at[i] = values.at[order[i]];
    return sorted;
}

dbn_codes dbn_codes_new(dbn_call *call, size_t size, size_t limit) {
    return (dbn_codes){DBN_SCRATCH(call, size_t, size), size, limit};
}

dbn_codes dbn_codes_of(dbn_call *call, dbn_vector numbers) {
    dbn_codes codes = dbn_codes_new(call, numbers.size, 0);
    DBN_UPTO(i, numbers.size) {
        codes.at[i] = dbn_index(call, numbers.at[i], UINT32_MAX);
        codes.limit = dbn_max(codes.limit, codes.at[i] + 1);
    }
    return codes;
}

dbn_value dbn_of_codes(dbn_call *call, dbn_codes codes) {
    dbn_vector numbers = dbn_vector_new(call, codes.size);
    DBN_UPTO(i, codes.size) numbers.at[i] = codes.at[i];
    return dbn_of_vector(call, DBN_INTEGERS, numbers);
}

dbn_vector dbn_count_codes(dbn_call *call, dbn_codes codes) {
    dbn_vector counts = dbn_vector_new(call, codes.limit);
    DBN_UPTO(i, codes.size) counts.at[codes.at[i]]++;
    return counts;
}

dbn_distinct dbn_distinct_of(dbn_call *call, dbn_vector values) {
    dbn_distinct found = {dbn_room(call, values.size), dbn_room(call, values.size),
                          dbn_codes_new(call, values.size, 0), dbn_order(call, values)};
    double last = NAN;
    DBN_UPTO(i, values.size) {
        double value = values.at[found.order[i]];
        found.ranks.limit += value != last;
        found.ranks.at[found.order[i]] = found.ranks.limit - 1;
        if (value == last) found.counts.at[found.counts.size - 1]++;
        else if (!isnan(value)) dbn_push(&found.values, value), dbn_push(&found.counts, 1);
        last = value;
    }
    return found;
}

dbn_codes dbn_pair_codes(dbn_call *call, dbn_codes one, dbn_codes other) {
    dbn_vector pairs = dbn_vector_new(call, one.size);
    DBN_UPTO(i, one.size) pairs.at[i] = (double)one.at[i] * other.limit + other.at[i];
    return dbn_distinct_of(call, pairs).ranks;
}

size_t *dbn_ranks_within(dbn_call *call, dbn_codes classes, dbn_vector values) {
    size_t *order = dbn_order(call, values), *ranks = DBN_SCRATCH(call, size_t, values.size);
    size_t *seen = DBN_SCRATCH(call, size_t, classes.limit);
    DBN_UPTO(i, values.size) ranks[order[i]] = seen[classes.at[order[i]]]++;
    return ranks;
}

dbn_groups dbn_groups_of(dbn_call *call, dbn_codes codes) {
    dbn_groups groups = {DBN_SCRATCH(call, size_t, codes.size),
                         DBN_SCRATCH(call, size_t, codes.limit + 2), codes.limit};
    DBN_UPTO(r, codes.size) groups.starts[codes.at[r] + 2]++;
    DBN_UPTO(k, codes.limit) groups.starts[k + 2] += groups.starts[k + 1];
    DBN_UPTO(r, codes.size) groups.rows[groups.starts[codes.at[r] + 1]++] = r;
    return groups;
}

static size_t count_before(dbn_vector sorted, double value, bool with_equal) {
    size_t low = 0, high = sorted.size;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (with_equal ? sorted.at[middle] > value : sorted.at[middle] >= value) high = middle;
        else low = middle + 1;
    }
    return low;
}

size_t dbn_count_below(dbn_vector sorted, double value) {
    return count_before(sorted, value, false);
}

size_t dbn_count_up_to(dbn_vector sorted, double value) {
    return count_before(sorted, value, true);
}

size_t dbn_nearest(dbn_vector sorted, double value) {
    size_t above = dbn_count_below(sorted, value);
    if (!above) return 0;
    return above - (above == sorted.size || value <= (sorted.at[above - 1] + sorted.at[above]) / 2);
}

double dbn_interpolate(dbn_vector sorted, const double *heights, double value) {
    if (!sorted.size || isnan(value)) return NAN;
    size_t above = dbn_count_up_to(sorted, value);
    if (!above) return heights[0];
    if (above == sorted.size) return heights[above - 1];
    double slope =
        (heights[above] - heights[above - 1]) / (sorted.at[above] - sorted.at[above - 1]);
    return heights[above - 1] + slope * (value - sorted.at[above - 1]);
}

double dbn_quantile(dbn_vector sorted, double fraction, double (*pick)(double)) {
    if (!sorted.size || !(fraction >= 0 && fraction <= 1)) return NAN;
    double place = fraction * (sorted.size - 1);
    if (pick) return sorted.at[(size_t)pick(place)];
    double low = sorted.at[(size_t)place], high = sorted.at[(size_t)ceil(place)];
    double part = place - floor(place);
    return part < 0.5 ? low + part * (high - low) : high - (1 - part) * (high - low);
}

double dbn_median(dbn_call *call, dbn_vector unsorted) {
    dbn_vector sorted = dbn_sorted(call, unsorted);
    return (dbn_quantile(sorted, 0.5, floor) + dbn_quantile(sorted, 0.5, ceil)) / 2;
}
