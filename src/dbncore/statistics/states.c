/* Encodes each of a synthesizer's cells as one of a few states, from which a value like it can be
 * drawn again. A column's state is its bin or, if it has a parent, its rank within that one's
 * group. */
#include "statistics/bins.h"
#include "statistics/random.h"

#define NEAR 0.003 /* the fraction of a column's values, on each side of one, that are like it */

typedef struct {
    dbn_quantiles quantiles;
    size_t parent; /* itself, if it has none; the rest is only for those that have one */
    dbn_bins groups;
    size_t n_ranks;       /* 1 if the parent leaves no choice */
    size_t missing_state; /* 0 if the parent decides that too */
    dbn_value curve;
} encoder;

static encoder encoder_at(dbn_call *call, dbn_value encoders, size_t index) {
    dbn_value saved = dbn_item(call, encoders, index), parent = dbn_field_of(call, saved, "parent");
    encoder own = {.quantiles = dbn_as_quantiles(call, saved), .parent = index};
    if (!parent.kind) return own;
    own.parent = dbn_as_index(call, parent, encoders.rows);
    own.groups = dbn_as_bins(call, dbn_field_of(call, saved, "groups"));
    own.n_ranks = dbn_as_index(call, dbn_field_of(call, saved, "n_ranks"), UINT32_MAX);
    own.missing_state = dbn_as_index(call, dbn_field_of(call, saved, "missing_state"), UINT32_MAX);
    own.curve = dbn_field_of(call, saved, "curve");
    return own;
}

static bool is_nested(dbn_call *call, dbn_value encoders, size_t index) {
    return dbn_field_of(call, dbn_item(call, encoders, index), "parent").kind;
}

/* Ties among ranks are broken at random. */
static dbn_value encode(dbn_call *call, const dbn_value *arguments) {
    dbn_table table = dbn_as_table(call, arguments[1], DBN_ANY, dbn_length(call, arguments[0]));
    dbn_table states = dbn_table_new(call, table.rows, table.cols);
    dbn_generator *rng = dbn_as_generator(call, arguments[2]);
    bool missing_is_free = dbn_as_flag(call, arguments[3]);
    DBN_UPTO_FREEING(call, c, table.cols) {
        encoder own = encoder_at(call, arguments[0], c);
        dbn_vector values = dbn_column(table, c), parents = dbn_column(table, own.parent);
        dbn_codes bins =
            dbn_bins_of(call, own.parent == c ? own.quantiles.cells : own.groups, parents);
        DBN_UPTO(r, table.rows) {
            double value = values.at[r], state = bins.at[r];
            if (own.parent != c) {
                dbn_vector group = dbn_bin_values(&own.quantiles, bins.at[r]);
                double rank = dbn_count_below(group, value);
                rank += dbn_draw_fraction(rng) * (dbn_count_up_to(group, value) - rank);
                rank = fmin(floor(rank * (own.n_ranks / fmax(group.size, 1))), own.n_ranks - 1.0);
                state = isnan(value) ? own.missing_state : rank;
            }
            DBN_CELL(states, r, c) = missing_is_free && isnan(value + parents.at[r]) ? NAN : state;
        }
    }
    return dbn_of_table(call, DBN_REALS, states);
}

static void decode_column(dbn_call *call, encoder own, size_t index, dbn_vector states,
                          dbn_table table, dbn_generator *rng) {
    dbn_vector values = dbn_column(table, index), parents = dbn_column(table, own.parent);
    dbn_codes groups = dbn_bins_of(call, own.groups, parents);
    dbn_table curve = own.curve.kind ? dbn_as_table(call, own.curve, 2, DBN_ANY) : (dbn_table){0};
    dbn_vector xs = dbn_vector_new(call, curve.cols), ys = dbn_vector_new(call, curve.cols);
    dbn_read_row(curve, 0, xs);
    dbn_read_row(curve, 1, ys);
    DBN_UPTO(r, table.rows) {
        size_t state = dbn_index(call, states.at[r], UINT32_MAX);
        double fraction = dbn_draw_fraction(rng), *value = &values.at[r];
        if (!isnan(*value)) continue;
        if (own.parent == index) *value = dbn_value_in(call, &own.quantiles, state, fraction);
        else if (own.curve.kind)
            *value = dbn_round(dbn_interpolate(xs, ys.at, parents.at[r]), own.quantiles.decimals);
        else if (state < own.n_ranks)
            *value =
                dbn_value_in(call, &own.quantiles, groups.at[r], (state + fraction) / own.n_ranks);
    }
}

static dbn_value decode(dbn_call *call, const dbn_value *arguments) {
    dbn_table states = dbn_as_table(call, arguments[1], DBN_ANY, dbn_length(call, arguments[0]));
    dbn_table table = dbn_as_table(call, arguments[2], states.rows, states.cols);
    dbn_generator *rng = dbn_as_generator(call, arguments[3]);
    DBN_UPTO(nested, 2) /* Parents come first. */
        DBN_UPTO_FREEING(call, c, table.cols)
            if (is_nested(call, arguments[0], c) == nested)
                decode_column(call, encoder_at(call, arguments[0], c), c, dbn_column(states, c),
                              table, rng);
    return dbn_of_table(call, DBN_REALS, table);
}

/* A child, and the probability in each of its parent's groups of about its latest value. */
typedef struct {
    encoder own;
    dbn_vector cells, sorted, likelihoods;
    double value;
} child;

static void find_likelihoods(child *c, double value) {
    if (value == c->value) return;
    c->value = value;
    dbn_fill(c->likelihoods, 1);
    if (isnan(value) || !c->sorted.size) return;
    double first = dbn_count_below(c->sorted, value), end = dbn_count_up_to(c->sorted, value);
    bool is_free = c->own.n_ranks > 1;
    bool is_exact = end > first && !(c->own.quantiles.is_continuous && is_free);
    double reach = is_exact ? 0 : 1 + floor(NEAR * c->sorted.size * is_free);
    double low = c->sorted.at[(size_t)dbn_clip(first - reach, 0, c->sorted.size - 1)];
    double high = c->sorted.at[(size_t)dbn_clip(end - 1 + reach, 0, c->sorted.size - 1)];
    DBN_UPTO(g, c->likelihoods.size) {
        dbn_vector group = dbn_bin_values(&c->own.quantiles, g);
        double count = (double)dbn_count_up_to(group, high) - dbn_count_below(group, low);
        c->likelihoods.at[g] = count / fmax(group.size, 1) + 1e-9;
    }
}

static dbn_value draw_parent(dbn_call *call, const dbn_value *arguments) {
    dbn_table table = dbn_as_table(call, arguments[3], DBN_ANY, dbn_length(call, arguments[0]));
    size_t index = dbn_as_index(call, arguments[1], table.cols), n_children = 0;
    dbn_table probabilities = dbn_as_table(call, arguments[2], table.rows, DBN_ANY);
    dbn_generator *rng = dbn_as_generator(call, arguments[4]);
    child *children = DBN_SCRATCH(call, child, table.cols);
    DBN_UPTO(c, table.cols) {
        dbn_value parent = dbn_field_of(call, dbn_item(call, arguments[0], c), "parent");
        if (!parent.kind || dbn_as_real(call, parent) != index) continue;
        encoder own = encoder_at(call, arguments[0], c);
        size_t n_groups = (n_children ? children[0].own : own).groups.bins.limit + 1;
        children[n_children++] =
            (child){own, dbn_column(table, c), dbn_sorted(call, own.quantiles.cells.values),
                    dbn_vector_new(call, n_groups), NAN};
    }
    dbn_require(call, n_children > 0);

    /* The last bin and the last group stand for a missing value. */
    dbn_quantiles own = encoder_at(call, arguments[0], index).quantiles;
    dbn_codes bins = own.cells.bins,
              groups = dbn_bins_of(call, children[0].own.groups, own.cells.values);
    dbn_table group_given_bin = dbn_table_new(call, bins.limit + 1, groups.limit);
    DBN_UPTO(i, bins.size)
        DBN_CELL(group_given_bin, bins.at[i], groups.at[i]) +=
            1.0 / dbn_bin_values(&own, bins.at[i]).size;
    DBN_CELL(group_given_bin, bins.limit, groups.limit - 1) = 1;
    dbn_require(call, probabilities.cols <= group_given_bin.rows);
    dbn_quantiles by_group =
        dbn_sort_into(call, own.cells.values, groups, own.is_continuous, own.decimals);

    dbn_vector prior = dbn_vector_new(call, probabilities.cols),
               weights = dbn_vector_new(call, groups.limit);
    dbn_vector drawn = dbn_vector_new(call, table.rows);
    DBN_UPTO(r, table.rows) {
        DBN_UPTO(b, prior.size) prior.at[b] = DBN_CELL(probabilities, r, b) + 1e-6;
        DBN_UPTO(g, weights.size) weights.at[g] = dbn_dot(prior, dbn_column(group_given_bin, g));
        DBN_UPTO(k, n_children) {
            find_likelihoods(&children[k], children[k].cells.at[r]);
            double largest = dbn_largest(weights); /* so that many children do not underflow */
            DBN_UPTO(g, weights.size) weights.at[g] *= children[k].likelihoods.at[g] / largest;
        }
        size_t group = dbn_draw_weighted(rng, weights);
        drawn.at[r] = dbn_value_in(call, &by_group, group, dbn_draw_fraction(rng));
    }
    return dbn_of_vector(call, DBN_REALS, drawn);
}

static dbn_value with_every_state(dbn_call *call, const dbn_value *arguments) {
    dbn_table cells = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector n_states = dbn_as_vector(call, arguments[1], cells.cols);
    dbn_require(call, cells.rows);
    dbn_vector *absent = DBN_SCRATCH(call, dbn_vector, cells.cols);
    size_t n_added = 0;
    DBN_UPTO(c, cells.cols) {
        size_t count = dbn_index(call, n_states.at[c], UINT16_MAX);
        absent[c] = dbn_room(call, count);
        DBN_UPTO(state, count)
            if (!dbn_count_equal(dbn_column(cells, c), state)) dbn_push(&absent[c], state);
        n_added = dbn_max(n_added, absent[c].size);
    }
    dbn_table rows = dbn_table_new(call, cells.rows + n_added, cells.cols);
    DBN_UPTO(c, cells.cols) {
        DBN_UPTO(r, rows.rows) DBN_CELL(rows, r, c) = DBN_CELL(cells, r % cells.rows, c);
        DBN_UPTO(k, absent[c].size) DBN_CELL(rows, cells.rows + k, c) = absent[c].at[k];
    }
    return dbn_of_table(call, DBN_REALS, rows);
}

const dbn_statistic dbn_state_statistics[] = {DBN_STATISTIC(encode, 4),
                                              DBN_STATISTIC(decode, 4),
                                              DBN_STATISTIC(draw_parent, 5),
                                              DBN_STATISTIC(with_every_state, 2),
                                              {0}};
