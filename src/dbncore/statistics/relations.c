/* Relations that bins would blur: a column's distance from another, and the cycles of a time.
 *
 * A column that closely follows another is modelled as its distance from it, and a time as a week,
 * a day of the week and a time of day. Drawn rows that break an order which every real row keeps,
 * as of a discharge and its admission, are drawn again. */
#include <stdio.h>

#include "statistics/bins.h"
#include "statistics/formulas.h"
#include "statistics/random.h"

enum { MIN_ROWS = 20, MAX_ROWS = 5000, MAX_COLUMNS = 200, MIN_CYCLES = 4, FINEST_DECIMALS = 12 };
enum { MIN_CROSSINGS = 10 }; /* that unrelated columns would show, for an order to be no accident */
#define MAX_RELATIVE_STD 0.25 /* of a distance, beside that of the column itself */
#define DAY 86400e6           /* in microseconds */

/* A cell of one column on the scale of another. */
static double in_steps_of(dbn_columns columns, double cell, size_t source, size_t target) {
    dbn_column_type given = columns.at[source], wanted = columns.at[target];
    double absolute = cell * (given.step ? given.step : 1) + (given.origin - wanted.origin);
    return absolute / (wanted.step ? wanted.step : 1);
}

static dbn_vector rescaled(dbn_call *call, dbn_columns columns, dbn_vector cells, size_t source,
                           size_t target) {
    dbn_vector found = dbn_vector_new(call, cells.size);
    DBN_UPTO(r, cells.size) found.at[r] = in_steps_of(columns, cells.at[r], source, target);
    return found;
}

static dbn_value triple(dbn_call *call, double first, double second, double third) {
    return DBN_TUPLE(call, dbn_of_number(call, DBN_INTEGERS, first),
                     dbn_of_number(call, DBN_INTEGERS, second),
                     dbn_of_number(call, DBN_INTEGERS, third));
}

/* Lists the order of two columns, if they have one. Returns the standard deviation of the later
 * one's distance beside its own, or NaN if the distance cannot stand for it. */
static double try_order(dbn_call *call, dbn_columns columns, dbn_table table, size_t earlier,
                        size_t later, dbn_value *orders) {
    if (strcmp(columns.at[earlier].kind, columns.at[later].kind)) return NAN;
    dbn_vector ends = dbn_column(table, later);
    size_t n_rows = dbn_min(table.rows, MAX_ROWS), n_crossings = 0;
    DBN_UPTO(r, n_rows) {
        double start = in_steps_of(columns, DBN_CELL(table, r, earlier), earlier, later);
        if (start > ends.at[r]) return NAN;
        n_crossings += start > ends.at[(r ? r : n_rows) - 1];
    }
    if (n_crossings < MIN_CROSSINGS) return NAN;
    dbn_vector distances = rescaled(call, columns, dbn_column(table, earlier), earlier, later);
    DBN_UPTO(r, table.rows) distances.at[r] = ends.at[r] - distances.at[r];
    size_t count = dbn_count_present(distances);
    if (count < MIN_ROWS || dbn_least(distances) < 0 || dbn_largest(distances) == 0) return NAN;
    dbn_append(call, orders, triple(call, earlier, later, dbn_least(distances) == 0));
    return count == dbn_count_present(ends) ? dbn_std(distances) / dbn_std(ends) : NAN;
}

static void find_cycles(dbn_call *call, dbn_column_type column, size_t index, dbn_vector values,
                        dbn_value *cycles) {
    double span = dbn_largest(values) - dbn_least(values), day = DAY / column.step;
    if (day > 1 && span > MIN_CYCLES * day) dbn_append(call, cycles, triple(call, index, day, 0));
    if (span > MIN_CYCLES * 7 * day) dbn_append(call, cycles, triple(call, index, 7, 0));
}

static const char *key_of(dbn_call *call, size_t column) {
    char *key = DBN_SCRATCH(call, char, 24);
    snprintf(key, 24, "%zu", column);
    return key;
}

static dbn_value find_relations(dbn_call *call, const dbn_value *arguments) {
    dbn_columns columns = dbn_columns_of(call, arguments[0]);
    dbn_table table = dbn_as_table(call, arguments[1], DBN_ANY, columns.size);
    dbn_table kept = dbn_as_table(call, arguments[2], table.rows, table.cols);
    dbn_people people = dbn_as_people(call, arguments[3], table.rows);
    size_t numbers[MAX_COLUMNS], plain[MAX_COLUMNS], bases[MAX_COLUMNS], count = 0, n_plain = 0;
    DBN_UPTO(c, table.cols) {
        if (!columns.at[c].is_number || count == MAX_COLUMNS) continue;
        numbers[count++] = c;
        if (!columns.at[c].step) plain[n_plain++] = c;
    }

    dbn_value orders = {.kind = DBN_LIST}, distances = orders, cycles = orders;
    dbn_vector closest = dbn_vector_new(call, count), means = dbn_vector_new(call, count);
    dbn_fill(closest, MAX_RELATIVE_STD);
    DBN_UPTO(i, count)
        DBN_UPTO_FREEING(call, j, count) {
            double std =
                i == j ? NAN : try_order(call, columns, table, numbers[i], numbers[j], &orders);
            if (std <= closest.at[j]) closest.at[j] = std, bases[j] = numbers[i];
        }

    /* A column that others follow has the lower mean, and must be put together before them. */
    DBN_UPTO(j, count)
        means.at[j] =
            in_steps_of(columns, dbn_mean(dbn_column(table, numbers[j])), numbers[j], numbers[0]);
    size_t *by_mean = dbn_order(call, means);
    bool *is_changed = DBN_SCRATCH(call, bool, table.cols);
    DBN_UPTO(i, count) {
        size_t j = by_mean[i], later = numbers[j];
        if (closest.at[j] == MAX_RELATIVE_STD) continue;
        int decimals = dbn_count_decimals(dbn_column(table, later));
        if (!columns.at[later].step && decimals != dbn_count_decimals(dbn_column(table, bases[j])))
            continue;
        dbn_append(call, &distances,
                   triple(call, bases[j], later, decimals < 0 ? FINEST_DECIMALS : decimals));
        is_changed[later] = true;
    }

    dbn_value ranges = {.kind = DBN_RECORD}, found = {0};
    DBN_UPTO_FREEING(call, i, count) {
        size_t c = numbers[i];
        dbn_vector values = dbn_column(table, c);
        bool has_days = !strcmp(columns.at[c].kind, "time") && fmod(DAY, columns.at[c].step) == 0;
        if (!is_changed[c]) {
            if (!has_days || dbn_count_rare(call, &people, values) < 0.05 * table.rows) continue;
            find_cycles(call, columns.at[c], c, values, &cycles);
        }
        double ends[] = {dbn_least(dbn_column(kept, c)), dbn_largest(dbn_column(kept, c))};
        dbn_set(call, &ranges, key_of(call, c),
                dbn_of_vector(call, DBN_REALS, (dbn_vector){ends, 2}));
    }
    dbn_set(call, &found, "orders", orders);
    dbn_set(call, &found, "distances", distances);
    dbn_set(call, &found, "cycles", cycles);
    dbn_set(call, &found, "ranges", ranges);
    dbn_set(call, &found, "formulas", dbn_find_formulas(call, table, plain, n_plain));
    return found;
}

/* A synthesizer's columns and their relations. */
typedef struct {
    dbn_columns columns;
    dbn_value orders, distances, cycles, ranges, formulas;
} relations;

static relations relations_of(dbn_call *call, dbn_value state) {
    dbn_value saved = dbn_field_of(call, state, "relations");
    return (relations){dbn_columns_of(call, state),
                       dbn_field_of(call, saved, "orders"),
                       dbn_field_of(call, saved, "distances"),
                       dbn_field_of(call, saved, "cycles"),
                       dbn_field_of(call, saved, "ranges"),
                       dbn_field_of(call, saved, "formulas")};
}

typedef struct {
    size_t earlier, later;
    int detail; /* an order's columns may be equal if it is 1; a distance has so many decimals */
} pair;

static pair pair_at(dbn_call *call, dbn_value list, size_t index, size_t n_columns) {
    dbn_value saved = dbn_item(call, list, index);
    return (pair){dbn_as_index(call, dbn_item(call, saved, 0), n_columns),
                  dbn_as_index(call, dbn_item(call, saved, 1), n_columns),
                  dbn_as_decimals(call, dbn_item(call, saved, 2))};
}

/* The earlier cell of a distance, in the later one's whole steps. */
static double base_of(dbn_columns columns, dbn_table table, size_t row, pair distance) {
    double base = in_steps_of(columns, DBN_CELL(table, row, distance.earlier), distance.earlier,
                              distance.later);
    return columns.at[distance.later].step ? ceil(base) : base;
}

/* The table that is modelled. Each cycle adds a column for the place within it. */
static dbn_table parts_of(dbn_call *call, relations known, dbn_table table) {
    dbn_table parts = dbn_table_new(call, table.rows, table.cols + dbn_length(call, known.cycles));
    dbn_assign(dbn_cells(parts), dbn_cells(table));
    DBN_UPTO(k, dbn_length(call, known.distances)) {
        pair own = pair_at(call, known.distances, k, table.cols);
        DBN_UPTO(r, table.rows) {
            double distance = DBN_CELL(table, r, own.later) - base_of(known.columns, table, r, own);
            DBN_CELL(parts, r, own.later) = dbn_round(distance, own.detail);
        }
    }
    DBN_UPTO(k, parts.cols - table.cols) {
        double *cycle = dbn_as_vector(call, dbn_item(call, known.cycles, k), 3).at,
               period = cycle[1];
        dbn_vector cells = dbn_column(parts, dbn_index(call, cycle[0], table.cols));
        DBN_UPTO(r, table.rows) {
            double time = cells.at[r] + cycle[2], place = fmod(time, period);
            DBN_CELL(parts, r, table.cols + k) = place += place < 0 ? period : 0;
            cells.at[r] = nearbyint((time - place) / period);
        }
    }
    return parts;
}

static dbn_value training_parts(dbn_call *call, const dbn_value *arguments) {
    relations known = relations_of(call, arguments[0]);
    dbn_table table = dbn_as_table(call, arguments[1], DBN_ANY, known.columns.size);
    dbn_people people = dbn_as_people(call, arguments[3], table.rows);
    dbn_generator *rng = dbn_as_generator(call, arguments[4]);
    dbn_table parts = parts_of(call, known, table),
              kept = dbn_table_new(call, parts.rows, parts.cols);
    dbn_assign(dbn_cells(kept),
               dbn_cells(dbn_as_table(call, arguments[2], table.rows, table.cols)));
    DBN_UPTO_FREEING(call, c, parts.cols) {
        dbn_vector values = dbn_column(parts, c), present = dbn_present(call, values);
        if (c >= table.cols) { /* The whole time is missing if its week is. */
            DBN_UPTO(r, values.size)
                if (isnan(values.at[r]) && present.size)
                    values.at[r] = present.at[dbn_draw_index(rng, present.size)];
        } else if (!dbn_field_of(call, known.ranges, key_of(call, c)).kind) continue;
        dbn_assign(dbn_column(kept, c), dbn_smoothed(call, &people, values));
    }
    return DBN_TUPLE(call, dbn_of_table(call, DBN_REALS, parts),
                     dbn_of_table(call, DBN_REALS, kept));
}

static dbn_vector training_values(dbn_call *call, dbn_value state, size_t column) {
    dbn_value encoder = dbn_item(call, dbn_field_of(call, state, "encoders"), column);
    return dbn_vector_in(call, encoder, "values", DBN_ANY);
}

static dbn_value take_apart(dbn_call *call, const dbn_value *arguments) {
    relations known = relations_of(call, arguments[0]);
    dbn_table table = dbn_as_table(call, arguments[1], DBN_ANY, known.columns.size);
    dbn_generator *rng = dbn_as_generator(call, arguments[2]);
    /* A given end of a distance places its start, by a distance that the training rows had. */
    for (size_t k = dbn_length(call, known.distances); k--;) {
        pair own = pair_at(call, known.distances, k, table.cols);
        dbn_vector distances = training_values(call, arguments[0], own.later);
        DBN_UPTO(r, distances.size ? table.rows : 0) {
            double end = DBN_CELL(table, r, own.later), *start = &DBN_CELL(table, r, own.earlier);
            if (isnan(end) || !isnan(*start)) continue;
            *start = end - dbn_round(distances.at[dbn_draw_index(rng, distances.size)], own.detail);
            if (known.columns.at[own.earlier].step)
                *start = floor(in_steps_of(known.columns, *start, own.later, own.earlier));
            else *start = dbn_round(*start, own.detail);
        }
    }
    return dbn_of_table(call, DBN_REALS, parts_of(call, known, table));
}

/* Undoes parts_of in place. */
static dbn_table table_of(dbn_call *call, relations known, dbn_table parts) {
    dbn_table table = {parts.at, parts.rows, known.columns.size};
    for (size_t k = parts.cols - table.cols; k--;) {
        double *cycle = dbn_as_vector(call, dbn_item(call, known.cycles, k), 3).at;
        dbn_vector cells = dbn_column(table, dbn_index(call, cycle[0], table.cols));
        DBN_UPTO(r, table.rows)
            cells.at[r] = nearbyint(cells.at[r]) * cycle[1] +
                          nearbyint(DBN_CELL(parts, r, table.cols + k)) - cycle[2];
    }
    DBN_UPTO(k, dbn_length(call, known.distances)) {
        pair own = pair_at(call, known.distances, k, table.cols);
        dbn_vector cells = dbn_column(table, own.later);
        DBN_UPTO(r, table.rows)
            cells.at[r] =
                dbn_round(cells.at[r] + base_of(known.columns, table, r, own), own.detail);
    }
    return table;
}

static dbn_value put_together(dbn_call *call, const dbn_value *arguments) {
    relations known = relations_of(call, arguments[0]);
    dbn_table given = dbn_as_table(call, arguments[2], DBN_ANY, known.columns.size);
    size_t n_parts = given.cols + dbn_length(call, known.cycles);
    dbn_table table = table_of(call, known, dbn_as_table(call, arguments[1], given.rows, n_parts));
    DBN_UPTO(i, table.rows * table.cols)
        if (!isnan(given.at[i])) table.at[i] = given.at[i];
    bool *is_in_formula = DBN_SCRATCH(call, bool, table.cols);
    dbn_apply_formulas(call, known.formulas, table, given, is_in_formula);

    dbn_vector is_broken = dbn_vector_new(call, table.rows);
    DBN_UPTO(k, dbn_length(call, known.orders)) {
        pair own = pair_at(call, known.orders, k, table.cols);
        DBN_UPTO(r, table.rows) {
            double start =
                in_steps_of(known.columns, DBN_CELL(table, r, own.earlier), own.earlier, own.later);
            double end = DBN_CELL(table, r, own.later);
            bool is_drawn = isnan(DBN_CELL(given, r, own.earlier) + DBN_CELL(given, r, own.later));
            if (is_drawn && (own.detail ? end < start : end <= start)) is_broken.at[r] = true;
        }
    }
    DBN_UPTO(c, table.cols) {
        dbn_value range = dbn_field_of(call, known.ranges, key_of(call, c));
        if (!range.kind && !is_in_formula[c]) continue;
        dbn_vector values =
            range.kind ? dbn_as_vector(call, range, 2) : training_values(call, arguments[0], c);
        double low = dbn_least(values), high = dbn_largest(values);
        DBN_UPTO(r, table.rows) {
            double cell = DBN_CELL(table, r, c);
            if (isnan(DBN_CELL(given, r, c)) && (cell < low || cell > high)) is_broken.at[r] = true;
        }
    }
    return DBN_TUPLE(call, dbn_of_table(call, DBN_REALS, table),
                     dbn_of_vector(call, DBN_FLAGS, is_broken));
}

const dbn_statistic dbn_relation_statistics[] = {DBN_STATISTIC(find_relations, 4),
                                                 DBN_STATISTIC(training_parts, 5),
                                                 DBN_STATISTIC(take_apart, 3),
                                                 DBN_STATISTIC(put_together, 3),
                                                 {0}};
