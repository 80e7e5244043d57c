/* Counts the people behind a column's values, for disclosure control. */
#pragma once
#include "statistics/columns.h"
#include "statistics/sorting.h"

enum { DBN_MIN_PEOPLE = 5 };

/* Whose each row is, by each of the columns that tell. A count is the fewest by any of them. */
typedef struct {
    dbn_codes owners; /* one column after another */
    size_t rows, cols;
    double threshold; /* the fewest people who make a value common */
    size_t *marks, mark;
} dbn_people;

dbn_people dbn_as_people(dbn_call *call, dbn_value value, size_t rows);

/* Takes some rows with codes that do not fall. Merges neighbouring codes until each has enough
 * people, and numbers them from 0. */
void dbn_pool(dbn_people *people, const size_t *rows, size_t *codes, size_t count);

/* Marks the distinct values that too few people have. */
bool *dbn_rare_values(dbn_call *call, dbn_people *people, dbn_distinct distinct);
/* Counts the cells that hold them. */
double dbn_count_rare(dbn_call *call, dbn_people *people, dbn_vector values);

/* Replaces the rare numbers between two common ones by quantiles of their histogram. Its edges lie
 * between values, and its outer bins are merged into their neighbours, which bounds the extremes.
 * Numbers too few for a histogram become the nearest common one. */
dbn_vector dbn_smoothed(dbn_call *call, dbn_people *people, dbn_vector values);
