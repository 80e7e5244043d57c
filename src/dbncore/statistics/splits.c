/* Which rows train, in what order, and which are held out. A row's number may repeat. */
#include "statistics/random.h"
#include "statistics/sorting.h"

enum { MIN_DISTINCT_ROWS = 8 };

static bool are_same_row(dbn_table cells, size_t one, size_t other) {
    DBN_UPTO(c, cells.cols) {
        double a = DBN_CELL(cells, one, c), b = DBN_CELL(cells, other, c);
        if (a != b && !(isnan(a) && isnan(b))) return false;
    }
    return true;
}

static dbn_value order_by_cells(dbn_call *call, const dbn_value *arguments) {
    dbn_table cells = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_codes order = dbn_codes_new(call, cells.rows, cells.rows),
              merged = dbn_codes_new(call, cells.rows, cells.rows);
    DBN_UPTO(r, cells.rows) order.at[r] = r;
    size_t most_values = 0, n_distinct = 0;
    DBN_UPTO(c, cells.cols) {
        dbn_vector own = dbn_column(cells, c);
        dbn_reorder(call, own, order.at);
        size_t n_values = 0;
        DBN_UPTO(r, own.size)
            n_values +=
                !r || !are_same_row((dbn_table){own.at, own.size, 1}, order.at[r - 1], order.at[r]);
        most_values = dbn_max(most_values, n_values);
    }
    DBN_UPTO(r, cells.rows) {
        bool is_new = !r || !are_same_row(cells, order.at[r - 1], order.at[r]);
        merged.at[r] = is_new ? order.at[r] : merged.at[r - 1];
        n_distinct += is_new;
    }
    /* Where no one column tells the rows apart, equal rows come by chance and are rows of their
     * own. */
    bool are_copies = most_values >= fmax(MIN_DISTINCT_ROWS, 0.9 * n_distinct);
    return dbn_of_codes(call, dbn_as_flag(call, arguments[1]) && are_copies ? merged : order);
}

/* The different rows among some, with the place where each first comes and its class. */
typedef struct {
    dbn_vector rows;
    dbn_distinct distinct;
    dbn_vector firsts;
    dbn_codes classes;
    dbn_vector class_sizes;
} census;

static census census_of(dbn_call *call, dbn_value rows, dbn_value labels) {
    census found = {.rows = dbn_as_vector(call, rows, DBN_ANY)};
    dbn_require(call, dbn_count_present(found.rows) == found.rows.size);
    found.distinct = dbn_distinct_of(call, found.rows);
    size_t count = found.distinct.values.size;
    found.firsts = dbn_vector_new(call, count);
    for (size_t r = found.rows.size; r--;) found.firsts.at[found.distinct.ranks.at[r]] = r;
    dbn_vector classes = dbn_vector_new(call, count);
    if (labels.kind) {
        dbn_vector all = dbn_as_vector(call, labels, DBN_ANY);
        DBN_UPTO(k, count)
            classes.at[k] = all.at[dbn_index(call, found.distinct.values.at[k], all.size)];
    }
    found.classes = dbn_codes_of(call, classes);
    found.class_sizes = dbn_count_codes(call, found.classes);
    return found;
}

static dbn_value hold_out(dbn_call *call, const dbn_value *arguments) {
    census all = census_of(call, arguments[0], arguments[1]);
    double fraction = dbn_as_real(call, arguments[2]);
    dbn_vector sizes = all.class_sizes, left = dbn_vector_new(call, sizes.size);
    DBN_UPTO(k, sizes.size) left.at[k] = fmin(nearbyint(sizes.at[k] * fraction), sizes.at[k] - 1);
    if (sizes.size && dbn_largest(left) <= 0) left.at[dbn_argmax(sizes)] = dbn_largest(sizes) > 1;

    size_t *as_they_come = dbn_order(call, all.firsts);
    size_t *shuffle =
        dbn_draw_permutation(call, dbn_as_generator(call, arguments[3]), all.firsts.size);
    dbn_vector training = dbn_room(call, all.rows.size), held_out = dbn_room(call, all.rows.size);
    DBN_UPTO(i, all.firsts.size) {
        size_t k = as_they_come[shuffle[i]];
        dbn_vector *part = left.at[all.classes.at[k]]-- > 0 ? &held_out : &training;
        DBN_UPTO(repeat, all.distinct.counts.at[k]) dbn_push(part, all.distinct.values.at[k]);
    }
    return DBN_TUPLE(call, dbn_of_vector(call, DBN_INTEGERS, training),
                     dbn_of_vector(call, DBN_INTEGERS, held_out));
}

static dbn_value deal_out(dbn_call *call, const dbn_value *arguments) {
    census all = census_of(call, arguments[0], arguments[1]);
    double fraction = dbn_as_real(call, arguments[2]);
    size_t n_folds = dbn_as_index(call, arguments[3], UINT16_MAX);
    dbn_generator *rng = dbn_as_generator(call, arguments[4]);
    size_t *shuffle = dbn_draw_permutation(call, rng, all.rows.size);
    dbn_vector keys = dbn_vector_new(call, all.firsts.size),
               starts = dbn_vector_new(call, all.classes.limit);
    DBN_UPTO(k, keys.size) keys.at[k] = shuffle[(size_t)all.firsts.at[k]];
    DBN_UPTO(k, starts.size) starts.at[k] = dbn_draw_fraction(rng);
    size_t *ranks = dbn_ranks_within(call, all.classes, keys);

    /* Each class lies evenly around a circle, and each fold holds out an arc of that. */
    dbn_value folds = {.kind = DBN_LIST};
    DBN_UPTO_FREEING(call, fold, n_folds) {
        dbn_vector training = dbn_room(call, all.rows.size),
                   held_out = dbn_room(call, all.rows.size);
        DBN_UPTO(r, all.rows.size) {
            size_t k = all.distinct.ranks.at[r], label = all.classes.at[k];
            double place =
                (ranks[k] + starts.at[label]) / all.class_sizes.at[label] - (double)fold / n_folds;
            bool is_held = all.class_sizes.at[label] > 1 && place - floor(place) < fraction;
            dbn_push(is_held ? &held_out : &training, all.rows.at[r]);
        }
        dbn_append(call, &folds,
                   DBN_TUPLE(call, dbn_of_vector(call, DBN_INTEGERS, training),
                             dbn_of_vector(call, DBN_INTEGERS, held_out)));
    }
    return folds;
}

static dbn_value curriculum_probabilities(dbn_call *call, const dbn_value *arguments) {
    double sharpness = dbn_as_real(call, arguments[0]);
    dbn_vector losses = dbn_as_vector(call, arguments[1], DBN_ANY);
    dbn_codes classes = arguments[2].kind
                            ? dbn_codes_of(call, dbn_as_vector(call, arguments[2], losses.size))
                            : dbn_codes_new(call, losses.size, 1);
    size_t *ranks = dbn_ranks_within(call, classes, losses);
    dbn_vector sizes = dbn_count_codes(call, classes), found = dbn_vector_new(call, losses.size);
    DBN_UPTO(r, losses.size) found.at[r] = -sharpness * (ranks[r] + 0.5) / sizes.at[classes.at[r]];
    dbn_softmax(found);
    return dbn_of_vector(call, DBN_REALS, found);
}

const dbn_statistic dbn_split_statistics[] = {DBN_STATISTIC(order_by_cells, 2),
                                              DBN_STATISTIC(hold_out, 4),
                                              DBN_STATISTIC(deal_out, 5),
                                              DBN_STATISTIC(curriculum_probabilities, 3),
                                              {0}};
