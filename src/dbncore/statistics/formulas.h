/* Finds the columns that others fix by a sum or a product, as a total's parts fix it. The RBM
 * learns such a rule only as finely as its bins, so one column of each is worked out anew. */
#pragma once
#include "statistics/call.h"

/* Lists the formulas among some columns of rows that come in no order. In each, the columns or
 * their logs, times the weights, add up to the constant in every row. The widest comes first. */
dbn_value dbn_find_formulas(dbn_call *call, dbn_table table, const size_t *columns, size_t count);

/* Works out, in each row, the widest column of each formula that was not given. Marks the columns
 * of them all. */
void dbn_apply_formulas(dbn_call *call, dbn_value formulas, dbn_table table, dbn_table given,
                        bool *is_in_formula);
