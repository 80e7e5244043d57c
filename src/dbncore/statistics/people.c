#include "statistics/people.h"

#define OFF_GRID 0.382 /* at 0.5, the quantiles of evenly spaced values would be those values */

dbn_people dbn_as_people(dbn_call *call, dbn_value value, size_t rows) {
    dbn_table table = dbn_as_table(call, dbn_field_of(call, value, "owners"), rows, DBN_ANY);
    dbn_codes owners = dbn_codes_of(call, dbn_cells(table));
    dbn_require(call, owners.limit <= rows);
    double threshold = dbn_real_in(call, value, "threshold");
    return (dbn_people){owners, rows, table.cols, threshold, DBN_SCRATCH(call, size_t, rows), 0};
}

/* Tells whether a row's owner does not have the latest mark yet, and marks them. */
static bool is_new(dbn_people *people, size_t col, size_t row) {
    size_t *mark = &people->marks[people->owners.at[col * people->rows + row]];
    bool was_new = *mark != people->mark;
    *mark = people->mark;
    return was_new;
}

static size_t count_among(dbn_people *people, const size_t *rows, size_t count) {
    size_t fewest = count;
    DBN_UPTO(col, people->cols) {
        size_t n_owners = 0;
        people->mark++;
        DBN_UPTO(i, count) n_owners += is_new(people, col, rows[i]);
        fewest = dbn_min(fewest, n_owners);
    }
    return fewest;
}

void dbn_pool(dbn_people *people, const size_t *rows, size_t *codes, size_t count) {
    DBN_UPTO(col, people->cols) {
        size_t pool = 0, n_owners = 0;
        people->mark++;
        DBN_UPTO(i, count) {
            bool ends_code = i + 1 == count || codes[i + 1] != codes[i];
            n_owners += is_new(people, col, rows[i]);
            codes[i] = pool;
            if (ends_code && n_owners >= people->threshold) pool++, people->mark++, n_owners = 0;
        }
        /* The last pool has too few, so it joins the one before. */
        for (size_t i = 0; pool && i < count; i++) codes[i] -= codes[i] == pool;
    }
}

bool *dbn_rare_values(dbn_call *call, dbn_people *people, dbn_distinct distinct) {
    bool *is_rare = DBN_SCRATCH(call, bool, distinct.ranks.limit);
    const size_t *rows = distinct.order;
    DBN_UPTO(k, distinct.values.size) {
        size_t count = distinct.counts.at[k];
        is_rare[k] = count_among(people, rows, count) < people->threshold;
        rows += count;
    }
    return is_rare;
}

double dbn_count_rare(dbn_call *call, dbn_people *people, dbn_vector values) {
    dbn_distinct distinct = dbn_distinct_of(call, values);
    bool *is_rare = dbn_rare_values(call, people, distinct);
    double count = 0;
    DBN_UPTO(k, distinct.values.size) count += is_rare[k] * distinct.counts.at[k];
    return count;
}

/* Lists the places after which the codes change, and counts them. */
static size_t find_cuts(const size_t *codes, size_t count, size_t *cuts) {
    size_t n_cuts = 0;
    for (size_t i = 0; i + 1 < count; i++)
        if (codes[i + 1] != codes[i]) cuts[n_cuts++] = i;
    return n_cuts;
}

/* Smooths in place the rows of one run of rare values, which come in order. */
static void smooth_run(dbn_call *call, dbn_people *people, dbn_vector values, dbn_codes ranks,
                       dbn_vector common, const size_t *rows, size_t count) {
    size_t *codes = DBN_SCRATCH(call, size_t, count), *cuts = DBN_SCRATCH(call, size_t, count + 1);
    DBN_UPTO(i, count) codes[i] = ranks.at[rows[i]];
    dbn_pool(people, rows, codes, count);
    size_t n_cuts = find_cuts(codes, count, cuts);
    if (n_cuts < 2 && !common.size) { /* The table is tiny, so keep its middle third. */
        DBN_UPTO(i, count) codes[i] = ranks.at[rows[i]];
        if ((n_cuts = find_cuts(codes, count, cuts))) {
            size_t first = cuts[n_cuts / 3], last = cuts[n_cuts - 1 - n_cuts / 3];
            cuts[0] = first, cuts[1] = last, n_cuts = 2;
        }
    }
    dbn_vector places = dbn_vector_new(call, n_cuts), edges = dbn_vector_new(call, n_cuts);
    DBN_UPTO(k, n_cuts) {
        places.at[k] = !k ? 0 : k + 1 == n_cuts ? count : cuts[k] + 1;
        edges.at[k] = (values.at[rows[cuts[k]]] + values.at[rows[cuts[k] + 1]]) / 2;
    }
    DBN_UPTO(i, count) {
        double *value = &values.at[rows[i]];
        if (n_cuts || !common.size) *value = dbn_interpolate(places, edges.at, i + OFF_GRID);
        else *value = common.at[dbn_nearest(common, *value)];
    }
}

dbn_vector dbn_smoothed(dbn_call *call, dbn_people *people, dbn_vector values) {
    dbn_distinct distinct = dbn_distinct_of(call, values);
    bool *is_rare = dbn_rare_values(call, people, distinct);
    dbn_vector common = dbn_room(call, distinct.values.size), found = dbn_vector_copy(call, values);
    DBN_UPTO(k, distinct.values.size)
        if (!is_rare[k]) dbn_push(&common, distinct.values.at[k]);
    size_t start = 0;
    DBN_UPTO_FREEING(call, end, values.size + 1) {
        if (end < values.size && is_rare[distinct.ranks.at[distinct.order[end]]]) continue;
        if (end > start)
            smooth_run(call, people, found, distinct.ranks, common, distinct.order + start,
                       end - start);
        start = end + 1;
    }
    return found;
}

static dbn_value people(dbn_call *call, const dbn_value *arguments) {
    dbn_table keys = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_table owners = dbn_table_new(call, keys.rows, dbn_max(1, keys.cols));
    size_t count = keys.rows;
    DBN_UPTO(r, keys.rows) owners.at[r] = r;
    DBN_UPTO_FREEING(call, c, keys.cols) {
        dbn_codes ranks = dbn_distinct_of(call, dbn_column(keys, c)).ranks;
        DBN_UPTO(r, keys.rows) DBN_CELL(owners, r, c) = ranks.at[r];
        count = dbn_min(count, ranks.limit);
    }
    double threshold = dbn_clip(count / 20, dbn_as_real(call, arguments[1]), DBN_MIN_PEOPLE);
    dbn_value found = {0};
    dbn_set(call, &found, "owners", dbn_of_table(call, DBN_INTEGERS, owners));
    dbn_set(call, &found, "count", dbn_of_number(call, DBN_INTEGERS, count));
    dbn_set(call, &found, "threshold", dbn_of_number(call, DBN_INTEGERS, threshold));
    return found;
}

static dbn_value is_scarce(dbn_call *call, const dbn_value *arguments) {
    dbn_vector values = dbn_as_vector(call, arguments[0], DBN_ANY);
    dbn_people everyone = dbn_as_people(call, arguments[1], values.size);
    size_t *rows = DBN_SCRATCH(call, size_t, values.size), count = 0;
    DBN_UPTO(r, values.size)
        if (!isnan(values.at[r])) rows[count++] = r;
    bool are_few = count && count_among(&everyone, rows, count) < everyone.threshold;
    return dbn_of_number(call, DBN_FLAGS, are_few);
}

static dbn_value rare_fraction(dbn_call *call, const dbn_value *arguments) {
    dbn_vector values = dbn_as_vector(call, arguments[0], DBN_ANY);
    dbn_people everyone = dbn_as_people(call, arguments[1], values.size);
    double count = dbn_count_rare(call, &everyone, values);
    return dbn_of_number(call, DBN_REALS, count / fmax(1, dbn_count_present(values)));
}

static dbn_value common_levels(dbn_call *call, const dbn_value *arguments) {
    dbn_vector codes = dbn_as_vector(call, arguments[0], DBN_ANY);
    dbn_people everyone = dbn_as_people(call, arguments[1], codes.size);
    dbn_distinct distinct = dbn_distinct_of(call, codes);
    bool *is_rare = dbn_rare_values(call, &everyone, distinct);
    dbn_vector common = dbn_room(call, distinct.values.size);
    DBN_UPTO(k, distinct.values.size)
        if (!is_rare[k]) dbn_push(&common, distinct.values.at[k]);
    DBN_UPTO(r, codes.size) {
        if (isnan(codes.at[r])) continue;
        bool is_kept = !is_rare[distinct.ranks.at[r]];
        codes.at[r] = is_kept ? (double)dbn_count_below(common, codes.at[r]) : DBN_UNSEEN;
    }
    return DBN_TUPLE(call, dbn_of_vector(call, DBN_INTEGERS, common),
                     dbn_of_vector(call, DBN_REALS, codes));
}

static dbn_value smoothed(dbn_call *call, const dbn_value *arguments) {
    dbn_vector values = dbn_as_vector(call, arguments[0], DBN_ANY);
    dbn_people everyone = dbn_as_people(call, arguments[1], values.size);
    return dbn_of_vector(call, DBN_REALS, dbn_smoothed(call, &everyone, values));
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static dbn_value time_grid(dbn_call *call, const dbn_value *arguments) {
    enum { SECOND = 1000000, DAY = 86400, FEW_TIMES = 10 };
    dbn_vector seconds = dbn_distinct_of(call, dbn_as_vector(call, arguments[0], DBN_ANY)).values;
    int64_t step = 0, last = 0;
    DBN_UPTO(i, seconds.size) {
        int64_t ticks = llrint(dbn_clip(SECOND * seconds.at[i], -0x1p61, 0x1p61));
        if (i) step = common_divisor(step, ticks - last);
        last = ticks;
    }
    step = step ? step : SECOND;
    /* The step of a few times would give away the distance between two. */
    if (seconds.size < FEW_TIMES) step = common_divisor(step, (int64_t)SECOND * DAY);
    return DBN_TUPLE(call, dbn_of_number(call, DBN_INTEGERS, (last % step + step) % step),
                     dbn_of_number(call, DBN_INTEGERS, step));
}

const dbn_statistic dbn_people_statistics[] = {DBN_STATISTIC(people, 2),
                                               DBN_STATISTIC(is_scarce, 2),
                                               DBN_STATISTIC(rare_fraction, 2),
                                               DBN_STATISTIC(common_levels, 2),
                                               DBN_STATISTIC(smoothed, 2),
                                               DBN_STATISTIC(time_grid, 1),
                                               {0}};
