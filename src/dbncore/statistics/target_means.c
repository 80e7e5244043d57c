/* Stands for each level of a column by the mean of its rows' targets, shrunk towards all rows'. */
#include "statistics/random.h"
#include "statistics/supervision.h"

enum { FOLDS = 10, MAX_TARGETS = 8 };

/* A row's level is `n_levels` if it is missing or pooled. Sums are kept for each fold and level. */
typedef struct {
    dbn_supervision known;
    size_t n_levels, n_targets, *levels, *folds;
} coded_rows;

static size_t slot_of(const coded_rows *rows, size_t fold, size_t level) {
    return fold * (rows->n_levels + 1) + level;
}

static coded_rows rows_of(dbn_call *call, const dbn_value *arguments) {
    dbn_supervision known = dbn_as_supervision(call, arguments[0]);
    size_t n_targets = dbn_min(known.size, MAX_TARGETS);
    coded_rows rows = {known, dbn_as_index(call, arguments[3], UINT32_MAX),
                       n_targets - (known.labels.at && n_targets == 2),
                       DBN_SCRATCH(call, size_t, known.rows),
                       DBN_SCRATCH(call, size_t, known.rows)};
    dbn_vector codes = dbn_as_vector(call, arguments[2], known.rows);
    size_t n_named = rows.n_levels - (rows.n_levels && dbn_as_flag(call, arguments[4]));
    /* The rows are dealt at random, each with its repeats. */
    dbn_codes repeats = dbn_distinct_of(call, dbn_as_vector(call, arguments[1], known.rows)).ranks;
    size_t *shuffle = dbn_draw_permutation(call, dbn_as_generator(call, arguments[5]), known.rows);
    size_t *firsts = DBN_SCRATCH(call, size_t, repeats.limit);
    for (size_t r = known.rows; r--;) firsts[repeats.at[r]] = r;
    DBN_UPTO(r, known.rows) {
        rows.levels[r] =
            codes.at[r] < n_named ? dbn_index(call, codes.at[r], n_named) : rows.n_levels;
        rows.folds[r] = shuffle[firsts[repeats.at[r]]] % FOLDS;
    }
    return rows;
}

/* The columns are the weights, and each target and its square times those. */
static dbn_value target_sums(dbn_call *call, const dbn_value *arguments) {
    coded_rows rows = rows_of(call, arguments);
    dbn_supervision known = rows.known;
    dbn_table sums = dbn_table_new(call, slot_of(&rows, FOLDS, 0), 1 + 2 * rows.n_targets);
    DBN_UPTO(r, known.rows) {
        size_t slot = slot_of(&rows, rows.folds[r], rows.levels[r]);
        DBN_CELL(sums, slot, 0) += known.weights.at[r];
        DBN_UPTO(t, rows.n_targets) {
            double target =
                known.labels.at ? known.labels.at[r] == t : DBN_CELL(known.targets, r, t);
            DBN_CELL(sums, slot, 1 + 2 * t) += known.weights.at[r] * target;
            DBN_CELL(sums, slot, 2 + 2 * t) += known.weights.at[r] * target * target;
        }
    }
    return dbn_of_table(call, DBN_REALS, sums);
}

static dbn_vector over_folds(dbn_call *call, const coded_rows *rows, dbn_vector sums) {
    dbn_vector whole = dbn_vector_new(call, rows->n_levels);
    DBN_UPTO(fold, FOLDS)
        dbn_add_multiple(whole, 1, (dbn_vector){sums.at + slot_of(rows, fold, 0), whole.size});
    return whole;
}

/* The variance within levels over that between them, by the method of moments. */
static double prior_rows(dbn_vector counts, dbn_vector sums) {
    double n_rows = dbn_sum(counts), n_levels = counts.size - dbn_count_equal(counts, 0),
           explained = 0;
    DBN_UPTO(k, counts.size)
        explained += counts.at[k] > 0 ? dbn_square(sums.at[k]) / counts.at[k] : 0;
    double within = dbn_clip((n_rows - explained) / fmax(n_rows - n_levels, 1), 1e-3, 1);
    double effective_rows = fmax(n_rows - dbn_dot(counts, counts) / fmax(n_rows, 1e-9), 1);
    return within / fmax((explained - (n_levels - 1) * within) / effective_rows, 1e-3);
}

static dbn_value target_means(dbn_call *call, const dbn_value *arguments) {
    coded_rows rows = rows_of(call, arguments);
    dbn_table all =
        dbn_as_table(call, arguments[6], slot_of(&rows, FOLDS, 0), 1 + 2 * rows.n_targets);
    dbn_table by_level = dbn_table_new(call, rows.n_levels, rows.n_targets);
    dbn_table by_row = dbn_table_new(call, rows.known.rows, rows.n_targets);
    dbn_vector fold_counts = dbn_column(all, 0), counts = over_folds(call, &rows, fold_counts);
    DBN_UPTO(t, rows.n_targets) {
        dbn_vector fold_sums = dbn_column(all, 1 + 2 * t);
        double weight = dbn_sum(fold_counts), mean = dbn_sum(fold_sums) / weight;
        double std = sqrt(fmax(dbn_sum(dbn_column(all, 2 + 2 * t)) / weight - mean * mean, 1e-12));
        DBN_UPTO(i, all.rows) fold_sums.at[i] = (fold_sums.at[i] - mean * fold_counts.at[i]) / std;
        dbn_vector sums = over_folds(call, &rows, fold_sums);
        double prior = prior_rows(counts, sums);
        DBN_UPTO(k, rows.n_levels) DBN_CELL(by_level, k, t) = sums.at[k] / (counts.at[k] + prior);
        DBN_UPTO(r, by_row.rows) {
            size_t k = rows.levels[r], slot = slot_of(&rows, rows.folds[r], k);
            if (k < rows.n_levels)
                DBN_CELL(by_row, r, t) = (sums.at[k] - fold_sums.at[slot]) /
                                         (counts.at[k] - fold_counts.at[slot] + prior);
        }
    }
    return DBN_TUPLE(call, dbn_of_table(call, DBN_REALS, by_level),
                     dbn_of_table(call, DBN_REALS, by_row));
}

const dbn_statistic dbn_target_statistics[] = {
    DBN_STATISTIC(target_sums, 6), DBN_STATISTIC(target_means, 7), {0}};
