#include "statistics/linear_features.h"

enum { N_SCORES = 49, ROWS_FOR_A_SCORE = 100 };
enum { MAX_INDICATORS = 160, MIN_INDICATED_ROWS = 10, ROWS_FOR_AN_INDICATOR = 15 };
#define MIN_NORMALITY 0.95

static double normal_score(size_t index) { return -3 + index * 6.0 / (N_SCORES - 1); }

/* Writes a column's values at the normal scores. Tells whether they bend away from a Gaussian's,
 * over several values. */
static bool is_skewed(dbn_call *call, dbn_vector values, dbn_vector quantiles) {
    dbn_vector sorted = dbn_sorted(call, values), scores = dbn_vector_new(call, N_SCORES);
    DBN_UPTO(k, N_SCORES) {
        scores.at[k] = normal_score(k);
        quantiles.at[k] = dbn_quantile(sorted, dbn_normal_below(scores.at[k]), NULL);
    }
    return dbn_distinct_of(call, quantiles).values.size > 4 &&
           dbn_correlation(quantiles, scores) < MIN_NORMALITY;
}

/* Appends the commonest levels, but for each column's first: the others imply it. */
static void choose_indicators(dbn_call *call, dbn_columns columns, dbn_table kept,
                              dbn_features *f) {
    size_t room = kept.cols * kept.rows / MIN_INDICATED_ROWS;
    dbn_vector counts = dbn_room(call, room), owners = dbn_room(call, room),
               levels = dbn_room(call, room);
    DBN_UPTO_FREEING(call, c, kept.cols) {
        if (columns.at[c].is_number) continue;
        dbn_distinct distinct = dbn_distinct_of(call, dbn_column(kept, c));
        size_t commonest = dbn_argmax(distinct.counts);
        DBN_UPTO(k, distinct.counts.size) {
            if (k == commonest || distinct.counts.at[k] < MIN_INDICATED_ROWS) continue;
            dbn_push(&counts, distinct.counts.at[k]);
            dbn_push(&owners, c);
            dbn_push(&levels, distinct.values.at[k]);
        }
    }
    size_t *order = dbn_order(call, counts);
    DBN_UPTO(i, dbn_min(counts.size, dbn_min(MAX_INDICATORS, kept.rows / ROWS_FOR_AN_INDICATOR))) {
        f->columns.at[f->columns.size++] = owners.at[order[counts.size - 1 - i]];
        dbn_push(&f->levels, levels.at[order[counts.size - 1 - i]]);
    }
}

dbn_value dbn_choose_features(dbn_call *call, dbn_columns columns, dbn_table table,
                              dbn_table kept) {
    dbn_features f = {
        .columns = {DBN_SCRATCH(call, size_t, 2 * table.cols + MAX_INDICATORS), 0, table.cols},
        .levels = dbn_room(call, MAX_INDICATORS)};
    DBN_UPTO(c, table.cols)
        if (columns.at[c].is_number) f.columns.at[f.columns.size++] = c;
    size_t n_numbers = f.columns.size, n_skewed = 0;
    dbn_table quantiles = dbn_table_new(call, N_SCORES, n_numbers);
    DBN_UPTO_FREEING(call, k, n_numbers)
        if (n_skewed < table.rows / ROWS_FOR_A_SCORE &&
            is_skewed(call, dbn_column(kept, f.columns.at[k]), dbn_column(quantiles, n_skewed)))
            f.columns.at[f.columns.size++] = f.columns.at[k], n_skewed++;
    f.quantiles = dbn_table_new(call, n_skewed, N_SCORES);
    DBN_UPTO(k, n_skewed) dbn_write_row(f.quantiles, k, dbn_column(quantiles, k));
    choose_indicators(call, columns, kept, &f);

    f.means = dbn_vector_new(call, f.columns.size), f.stds = dbn_vector_new(call, f.columns.size);
    dbn_fill(f.stds, 1);
    DBN_UPTO_FREEING(call, k, f.columns.size) {
        dbn_vector raw = dbn_read_feature(call, f, k, dbn_column(table, f.columns.at[k]));
        double std = dbn_std(raw);
        f.means.at[k] = dbn_mean(raw), f.stds.at[k] = std > 0 ? std : 1;
    }
    dbn_value found = {0};
    dbn_set(call, &found, "columns", dbn_of_codes(call, f.columns));
    dbn_set(call, &found, "quantiles", dbn_of_table(call, DBN_REALS, f.quantiles));
    dbn_set(call, &found, "levels", dbn_of_vector(call, DBN_INTEGERS, f.levels));
    dbn_set(call, &found, "means", dbn_of_vector(call, DBN_REALS, f.means));
    dbn_set(call, &found, "stds", dbn_of_vector(call, DBN_REALS, f.stds));
    return found;
}

dbn_features dbn_features_of(dbn_call *call, dbn_value state, size_t n_columns) {
    dbn_value saved = dbn_field_of(call, state, "features");
    dbn_codes columns = dbn_codes_of(call, dbn_vector_in(call, saved, "columns", DBN_ANY));
    dbn_features f = {columns,
                      dbn_as_table(call, dbn_field_of(call, saved, "quantiles"), DBN_ANY, N_SCORES),
                      dbn_vector_in(call, saved, "levels", DBN_ANY),
                      dbn_vector_in(call, saved, "means", columns.size),
                      dbn_vector_in(call, saved, "stds", columns.size)};
    dbn_require(call,
                columns.limit <= n_columns && f.quantiles.rows + f.levels.size <= columns.size);
    return f;
}

dbn_vector dbn_read_feature(dbn_call *call, dbn_features f, size_t index, dbn_vector values) {
    dbn_vector found = dbn_vector_copy(call, values);
    if (index >= dbn_first_indicator(f)) {
        double level = f.levels.at[index - dbn_first_indicator(f)];
        DBN_UPTO(r, values.size)
            found.at[r] = values.at[r] > DBN_UNSEEN ? values.at[r] == level : NAN;
    } else if (index >= dbn_count_numbers(f)) { /* Tied quantiles share their mean score. */
        dbn_vector quantiles = dbn_vector_new(call, N_SCORES);
        dbn_distinct knots = dbn_distinct_of(
            call, dbn_read_row(f.quantiles, index - dbn_count_numbers(f), quantiles));
        double scores[N_SCORES] = {0};
        DBN_UPTO(k, N_SCORES)
            scores[knots.ranks.at[k]] += normal_score(k) / knots.counts.at[knots.ranks.at[k]];
        DBN_UPTO(r, values.size) found.at[r] = dbn_interpolate(knots.values, scores, values.at[r]);
    }
    DBN_UPTO(r, values.size) found.at[r] = (found.at[r] - f.means.at[index]) / f.stds.at[index];
    return found;
}

dbn_table dbn_read_features(dbn_call *call, dbn_features f, dbn_table table) {
    dbn_table found = dbn_table_new(call, table.rows, f.columns.size);
    DBN_UPTO_FREEING(call, k, found.cols)
        dbn_assign(dbn_column(found, k),
                   dbn_read_feature(call, f, k, dbn_column(table, f.columns.at[k])));
    return found;
}
