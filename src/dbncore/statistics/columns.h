/* The columns of a model of a table, as docs/file-format.md describes them. */
#pragma once
#include "statistics/call.h"

#define DBN_UNSEEN (-1.0) /* the code of a level that a column does not list */

typedef struct {
    const char *kind;
    bool is_number; /* its values are no codes */
    double origin, step;
} dbn_column_type;

typedef struct {
    dbn_column_type *at;
    size_t size;
} dbn_columns;

static inline dbn_columns dbn_columns_of(dbn_call *call, dbn_value state) {
    dbn_value list = dbn_field_of(call, state, "columns");
    size_t count = dbn_length(call, list);
    dbn_columns columns = {DBN_SCRATCH(call, dbn_column_type, count), count};
    DBN_UPTO(c, count) {
        dbn_value column = dbn_item(call, list, c);
        const char *kind = dbn_as_text(call, dbn_field_of(call, column, "kind"));
        bool is_ignored = *dbn_as_text(call, dbn_field_of(call, column, "ignored"));
        columns.at[c] = (dbn_column_type){kind, strcmp(kind, "category") && !is_ignored,
                                          dbn_real_in(call, column, "origin"),
                                          dbn_real_in(call, column, "step")};
    }
    return columns;
}
