/* Finds the columns that another one nearly fixes, as a city fixes its state, and so how a
 * synthesizer encodes each cell. An RBM's chains barely move along such a relation, and bins would
 * blur it. So the RBM gets the column's rank among the rows that are alike in the other, its
 * parent. The rows come in no order. */
#include "statistics/association.h"
#include "statistics/bins.h"
#include "statistics/random.h"

enum { COMPARED_BINS = 32, GROUP_ROWS = 16, MAX_GROUPS = 512, N_RANKS = 8, DONOR_COLUMNS = 3 };
#define MIN_NARROWING 2.5 /* for Gaussian columns, that is a correlation of 0.92 */
#define MOSTLY 0.4
#define NEARLY_ALWAYS 0.9
#define FIXED 0.995

typedef struct {
    dbn_vector exact, kept; /* the exact values only tell the decimals and the curves */
    bool is_number, *is_suppressed;
    dbn_bins groups; /* within which its children are ranked */
    dbn_codes grouped;
    dbn_codes as_parent, as_child;
    size_t parent; /* itself, if it has none */
} column;

static dbn_bins fine_groups(dbn_call *call, const column *own, dbn_people *people) {
    dbn_distinct distinct = dbn_distinct_of(call, own->kept);
    dbn_bins groups = {distinct.values, dbn_distinct_of(call, distinct.values).ranks};
    if (own->is_number && distinct.values.size > fmin(own->kept.size / 4.0, MAX_GROUPS))
        groups =
            dbn_number_bins(call, distinct, dbn_clip(own->kept.size / GROUP_ROWS, 1, MAX_GROUPS));
    return dbn_pooled(call, groups, distinct, people);
}

static dbn_codes where_present(dbn_call *call, dbn_codes codes, dbn_vector values) {
    dbn_codes found = dbn_codes_new(call, codes.size, codes.limit);
    found.size = 0;
    DBN_UPTO(r, codes.size)
        if (!isnan(values.at[r])) found.at[found.size++] = codes.at[r];
    return found;
}

/* Gives a column's suppressed cells the levels of like rows, with the cells that those fix. */
static void hot_deck(dbn_call *call, column *columns, size_t n_columns, size_t index,
                     dbn_generator *rng) {
    column *own = &columns[index];
    size_t n_rows = own->kept.size;
    dbn_vector before = dbn_vector_copy(call, own->kept),
               relevance = dbn_vector_new(call, n_columns);
    dbn_codes levels = where_present(call, own->grouped, before);
    dbn_groups by_level = dbn_groups_of(call, levels);
    bool *is_copied = DBN_SCRATCH(call, bool, n_columns);
    DBN_UPTO_FREEING(call, c, n_columns) {
        dbn_codes other = where_present(call, columns[c].grouped, before);
        is_copied[c] = c == index || dbn_agreement(call, by_level, other) > FIXED;
        relevance.at[c] =
            c == index ? -1 : fmax(0, dbn_agreement(call, dbn_groups_of(call, other), levels));
    }

    /* A donor matches in the fixed columns and in one other, or else it is any row. */
    dbn_codes any = dbn_codes_new(call, n_rows, 1), fixed = any, keys[DONOR_COLUMNS + 1];
    DBN_UPTO(c, n_columns)
        if (is_copied[c] && c != index) fixed = dbn_pair_codes(call, fixed, columns[c].grouped);
    size_t *most_relevant = dbn_order_down(call, relevance),
           n_keys = dbn_min(DONOR_COLUMNS, n_columns);
    DBN_UPTO(k, n_keys) keys[k] = dbn_pair_codes(call, fixed, columns[most_relevant[k]].grouped);
    keys[n_keys++] = any;

    dbn_vector candidates = dbn_vector_new(call, n_rows);
    DBN_UPTO(r, n_rows) candidates.at[r] = isnan(before.at[r]) ? NAN : (double)r;
    DBN_UPTO_FREEING(call, k, n_keys) {
        dbn_quantiles donors = dbn_sort_into(call, candidates, keys[k], false, 0);
        DBN_UPTO(r, n_rows) {
            if (!own->is_suppressed[r] || !dbn_bin_values(&donors, keys[k].at[r]).size) continue;
            size_t donor = dbn_value_in(call, &donors, keys[k].at[r], dbn_draw_fraction(rng));
            DBN_UPTO(c, n_columns) {
                if (!is_copied[c]) continue;
                columns[c].kept.at[r] = columns[c].kept.at[donor];
                columns[c].is_suppressed[r] = columns[c].is_suppressed[donor];
                columns[c].grouped.at[r] = columns[c].grouped.at[donor];
            }
        }
    }
}

/* The nats that each column tells of each other, or 0 if the RBM can learn them itself. A rank
 * among levels means nothing to the RBM, so they are nested only if their parent mostly fixes them,
 * or if they are too many to have a state each. */
static dbn_table gains_of(dbn_call *call, const column *columns, size_t n_columns, size_t n_rows) {
    dbn_table gains = dbn_table_new(call, n_columns, n_columns); /* a column for each parent */
    dbn_groups everyone = dbn_groups_of(call, dbn_codes_new(call, n_rows, 1));
    dbn_vector by_chance = dbn_vector_new(call, n_columns);
    bool *is_ordered = DBN_SCRATCH(call, bool, n_columns);
    DBN_UPTO(c, n_columns) {
        by_chance.at[c] = dbn_agreement(call, everyone, columns[c].as_child);
        is_ordered[c] = columns[c].is_number;
        DBN_UPTO(r, columns[c].grouped.size)
            is_ordered[c] |= columns[c].grouped.at[r] > 2 * DBN_MAX_LEVELS;
    }
    DBN_UPTO_FREEING(call, parent, n_columns) {
        dbn_codes codes = columns[parent].as_parent;
        dbn_groups groups = dbn_groups_of(call, (dbn_codes){codes.at, n_rows, codes.limit});
        DBN_UPTO(child, n_columns) {
            double chance = by_chance.at[child];
            bool varies = chance > 0 && chance < 1 - (double)DBN_MIN_PAIRED_ROWS / n_rows;
            if (child == parent || !varies) continue;
            double within = dbn_agreement(call, groups, columns[child].as_child);
            double explained = (within - chance) / (1 - chance);
            bool is_narrowed =
                within > MIN_NARROWING * chance && (is_ordered[child] || explained > MOSTLY);
            if (is_narrowed || explained > NEARLY_ALWAYS)
                DBN_CELL(gains, child, parent) = log(within / chance);
        }
    }
    return gains;
}

/* Greedily. A parent has none itself, so a column that becomes one gives up its own. */
static void choose_parents(dbn_call *call, column *columns, size_t n_columns) {
    size_t n_rows = dbn_min(columns[0].kept.size, DBN_MAX_COMPARED_CELLS / n_columns / n_columns);
    if (n_rows < DBN_MIN_PAIRED_ROWS) return;
    dbn_table gains = gains_of(call, columns, n_columns, n_rows);
    dbn_vector gained = dbn_vector_new(call, n_columns), worth = dbn_vector_new(call, n_columns);
    for (;;) {
        DBN_UPTO(parent, n_columns) {
            worth.at[parent] = 0;
            DBN_UPTO(c, n_columns)
                worth.at[parent] += fmax(DBN_CELL(gains, c, parent) - gained.at[c], 0);
            worth.at[parent] -= gained.at[parent];
        }
        size_t parent = dbn_argmax(worth);
        if (!(worth.at[parent] > 0)) return;
        DBN_UPTO(c, n_columns) {
            if (DBN_CELL(gains, c, parent) > gained.at[c])
                columns[c].parent = parent, gained.at[c] = DBN_CELL(gains, c, parent);
            DBN_CELL(gains, parent, c) = 0;
        }
        columns[parent].parent = parent, gained.at[parent] = 0;
    }
}

typedef struct {
    dbn_vector xs, ys;
} curve;

/* The points of a monotone function from one column to another, or none if there is none. */
static curve curve_of(dbn_call *call, const column *from, const column *to) {
    dbn_vector xs = from->exact, ys = to->exact;
    if (!from->is_number || !to->is_number) return (curve){0};
    DBN_UPTO(r, xs.size)
        if (!isnan(xs.at[r]) != !isnan(ys.at[r])) return (curve){0};
    dbn_distinct distinct = dbn_distinct_of(call, xs);
    dbn_quantiles by_x = dbn_sort_into(call, ys, distinct.ranks, false, -1);
    curve found = {distinct.values, dbn_vector_new(call, distinct.values.size)};
    bool rises = true, falls = true;
    double n_points = 0, last_high = NAN;
    DBN_UPTO(k, found.xs.size) {
        dbn_vector own = dbn_bin_values(&by_x, k); /* Rounding may give a few two values. */
        DBN_UPTO(i, own.size) n_points += !i || own.at[i] != own.at[i - 1];
        double high = own.at[own.size - 1];
        found.ys.at[k] = own.at[0];
        if (k) rises &= own.at[0] >= last_high, falls &= high <= found.ys.at[k - 1];
        last_high = high;
    }
    return (rises || falls) && found.xs.size > 0.8 * n_points ? found : (curve){0};
}

/* Of two columns that rise together, the one that is rounded less must be the parent. */
static void prefer_finer_parents(dbn_call *call, column *columns, size_t n_columns) {
    bool *was_child = DBN_SCRATCH(call, bool, n_columns);
    DBN_UPTO(c, n_columns) was_child[c] = columns[c].parent != c;
    DBN_UPTO_FREEING(call, child, n_columns) {
        size_t parent = columns[child].parent;
        if (!was_child[child]) continue;
        size_t n_values = curve_of(call, &columns[child], &columns[parent]).xs.size;
        if (n_values <= dbn_distinct_of(call, columns[parent].exact).values.size) continue;
        DBN_UPTO(c, n_columns)
            if (columns[c].parent == parent) columns[c].parent = child;
    }
}

static dbn_value nested_encoder(dbn_call *call, const column *own, const column *parent) {
    dbn_codes groups = dbn_bins_of(call, parent->groups, parent->kept);
    dbn_quantiles quantiles =
        dbn_sort_into(call, own->kept, groups, own->is_number, dbn_count_decimals(own->exact));
    curve exact = quantiles.is_continuous ? curve_of(call, parent, own) : (curve){0};
    dbn_value points = {0};
    if (exact.xs.size) { /* Its knots are values that may be kept. */
        dbn_vector knots = parent->groups.values;
        dbn_table table = dbn_table_new(call, 2, knots.size);
        DBN_UPTO(k, knots.size) {
            DBN_CELL(table, 0, k) = knots.at[k];
            DBN_CELL(table, 1, k) = dbn_interpolate(exact.xs, exact.ys.at, knots.at[k]);
        }
        points = dbn_of_table(call, DBN_REALS, table);
    }
    dbn_codes values = dbn_distinct_of(call, quantiles.cells.values).ranks;
    double agreement = dbn_agreement(call, dbn_groups_of(call, quantiles.cells.bins), values);
    size_t n_ranks = exact.xs.size || agreement > FIXED ? 1 : N_RANKS;
    bool is_mixed = false; /* some group has both values and missing ones */
    DBN_UPTO(r, groups.size)
        is_mixed |= isnan(own->kept.at[r]) && dbn_bin_values(&quantiles, groups.at[r]).size;

    dbn_value found = dbn_of_quantiles(call, quantiles);
    dbn_set(call, &found, "parent", dbn_of_number(call, DBN_INTEGERS, own->parent));
    dbn_set(call, &found, "groups", dbn_of_bins(call, parent->groups));
    dbn_set(call, &found, "n_ranks", dbn_of_number(call, DBN_INTEGERS, n_ranks));
    dbn_set(call, &found, "missing_state", dbn_of_number(call, DBN_INTEGERS, is_mixed * n_ranks));
    dbn_set(call, &found, "curve", points);
    return found;
}

/* Fills in all that is known of a column by itself. Only that stays in the scratch. */
static void describe(dbn_call *call, column *own, dbn_people *people) {
    size_t n_rows = own->kept.size;
    own->is_suppressed = DBN_SCRATCH(call, bool, n_rows);
    own->groups = (dbn_bins){dbn_room(call, n_rows), dbn_codes_new(call, n_rows, 0)};
    void *mark = call->scratch.blocks;
    dbn_bins groups = fine_groups(call, own, people);
    DBN_UPTO(k, groups.values.size) {
        dbn_push(&own->groups.values, groups.values.at[k]);
        own->groups.bins.at[k] = groups.bins.at[k];
    }
    own->groups.bins.size = groups.bins.size, own->groups.bins.limit = groups.bins.limit;
    dbn_arena_free_to(&call->scratch, mark);

    /* Parents are chosen as if each suppressed cell were unique, for donors would fake relations.
     */
    own->grouped = dbn_bins_of(call, own->groups, own->kept);
    own->as_parent = dbn_codes_new(call, n_rows, own->grouped.limit);
    DBN_UPTO(r, n_rows) {
        own->is_suppressed[r] = !own->is_number && own->exact.at[r] == DBN_UNSEEN;
        own->as_parent.at[r] = own->is_suppressed[r] ? own->as_parent.limit++ : own->grouped.at[r];
    }
    own->as_child = own->is_number ? dbn_codes_new(call, n_rows, 0) : own->as_parent;
}

static dbn_value fit_encoders(dbn_call *call, const dbn_value *arguments) {
    dbn_columns types = dbn_columns_of(call, arguments[0]);
    dbn_table exact = dbn_as_table(call, arguments[1], DBN_ANY, DBN_ANY);
    dbn_table kept = dbn_as_table(call, arguments[2], exact.rows, exact.cols);
    dbn_people people = dbn_as_people(call, arguments[3], exact.rows);
    dbn_generator *rng = dbn_as_generator(call, arguments[4]);
    size_t n_columns = exact.cols;
    dbn_require(call, n_columns > 0);

    column *columns = DBN_SCRATCH(call, column, n_columns);
    DBN_UPTO(c, n_columns) {
        columns[c] =
            (column){.exact = dbn_column(exact, c), .kept = dbn_column(kept, c), .parent = c};
        columns[c].is_number = c >= types.size || types.at[c].is_number;
        describe(call, &columns[c], &people);
    }
    DBN_UPTO_FREEING(call, c, n_columns)
        if (memchr(columns[c].is_suppressed, true, kept.rows))
            hot_deck(call, columns, n_columns, c, rng);
    DBN_UPTO_FREEING(call, c, n_columns) {
        if (!columns[c].is_number) continue;
        dbn_bins bins =
            dbn_number_bins(call, dbn_distinct_of(call, columns[c].kept), COMPARED_BINS);
        dbn_codes codes = dbn_bins_of(call, bins, columns[c].kept);
        DBN_UPTO(r, kept.rows) columns[c].as_child.at[r] = codes.at[r];
        columns[c].as_child.limit = codes.limit;
    }
    choose_parents(call, columns, n_columns);
    prefer_finer_parents(call, columns, n_columns);

    size_t n_bins = dbn_clip(1.25 * cbrt(kept.rows), 4, 32);
    dbn_value encoders = {.kind = DBN_LIST};
    DBN_UPTO_FREEING(call, c, n_columns) {
        const column *own = &columns[c];
        if (own->parent != c) {
            dbn_append(call, &encoders, nested_encoder(call, own, &columns[own->parent]));
            continue;
        }
        dbn_quantiles quantiles = dbn_binned(call, own->kept, own->is_number, n_bins, &people,
                                             dbn_count_decimals(own->exact));
        dbn_append(call, &encoders, dbn_of_quantiles(call, quantiles));
    }
    return DBN_TUPLE(call, encoders, dbn_of_table(call, DBN_REALS, kept));
}

const dbn_statistic dbn_nesting_statistics[] = {DBN_STATISTIC(fit_encoders, 5), {0}};
