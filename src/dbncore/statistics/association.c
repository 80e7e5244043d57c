#include "statistics/association.h"

#define MIN_PAIRED_FRACTION 0.5

double dbn_agreement(dbn_call *call, dbn_groups groups, dbn_codes codes) {
    void *mark = call->scratch.blocks;
    size_t *counts = DBN_SCRATCH(call, size_t, codes.limit);
    double total = 0, n_paired = 0;
    DBN_UPTO(group, groups.count) {
        size_t size = dbn_group_size(groups, group), pairs = 0;
        if (size < 2) continue;
        DBN_EACH_MEMBER(row, groups, group) pairs += 2 * counts[codes.at[*row]]++;
        DBN_EACH_MEMBER(row, groups, group) counts[codes.at[*row]] = 0;
        total += (double)pairs / (size - 1), n_paired += size;
    }
    dbn_arena_free_to(&call->scratch, mark);
    double n_rows = groups.starts[groups.count];
    return n_paired < fmax(DBN_MIN_PAIRED_ROWS, MIN_PAIRED_FRACTION * n_rows) ? NAN
                                                                              : total / n_paired;
}

/* The sum over a contingency table of count^2 / (row total * column total). */
static double squared_ratios(dbn_call *call, dbn_groups first, dbn_codes second,
                             dbn_vector totals) {
    size_t *counts = DBN_SCRATCH(call, size_t, second.limit);
    double sum = 0;
    DBN_UPTO(code, first.count) {
        double size = dbn_group_size(first, code);
        DBN_EACH_MEMBER(row, first, code) counts[second.at[*row]]++;
        DBN_EACH_MEMBER(row, first, code) {
            size_t other = second.at[*row];
            if (counts[other]) sum += dbn_square(counts[other]) / (size * totals.at[other]);
            counts[other] = 0;
        }
    }
    return sum;
}

static dbn_value excess_dependence(dbn_call *call, const dbn_value *arguments) {
    dbn_table table = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    size_t n_rows = DBN_MAX_COMPARED_CELLS / dbn_max(1, table.cols * table.cols) + 2;
    dbn_codes *codes = DBN_SCRATCH(call, dbn_codes, table.cols);
    dbn_vector *totals = DBN_SCRATCH(call, dbn_vector, table.cols);
    double chi_squared = 0, freedom = 0, earlier_freedom = 0;
    DBN_UPTO(i, table.cols) {
        codes[i] = dbn_codes_of(call, dbn_head(dbn_column(table, i), n_rows));
        totals[i] = dbn_count_codes(call, codes[i]);
        dbn_groups groups = dbn_groups_of(call, codes[i]);
        DBN_UPTO_FREEING(call, j, i)
            chi_squared += codes[i].size * (squared_ratios(call, groups, codes[j], totals[j]) - 1);
        double own_freedom = totals[i].size - dbn_count_equal(totals[i], 0) - 1.0;
        freedom += own_freedom * earlier_freedom, earlier_freedom += own_freedom;
    }
    return dbn_of_number(call, DBN_REALS, chi_squared / fmax(freedom, 1) - 1);
}

const dbn_statistic dbn_association_statistics[] = {DBN_STATISTIC(excess_dependence, 1), {0}};
