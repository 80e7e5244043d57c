/* A statistic is a function of plain values: numbers, arrays, and lists and records of them.
 *
 * Its arguments are copies, which it may overwrite. It reads each through an accessor below, which
 * ends the call if the value has another kind or shape. So does a failure to find memory.
 * statistics.pyi gives each one's arguments and result. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "base/matrix.h"

#define DBN_UPTO(index, end) for (size_t index = 0; index < (end); index++)
#define DBN_ANY SIZE_MAX /* as a length that an accessor requires */

typedef struct {
    double *at;
    size_t size;
} dbn_vector;

/* Each column lies in one piece. */
typedef struct {
    double *at;
    size_t rows, cols;
} dbn_table;

#define DBN_CELL(table, row, col) (table).at[(col) * (table).rows + (row)]

static inline dbn_vector dbn_column(dbn_table table, size_t col) {
    return (dbn_vector){table.at + col * table.rows, table.rows};
}

static inline dbn_vector dbn_cells(dbn_table table) {
    return (dbn_vector){table.at, table.rows * table.cols};
}

/* Integers and flags are held as doubles too. Their kind says what Python gets. */
typedef enum {
    DBN_NOTHING,
    DBN_REALS,
    DBN_INTEGERS,
    DBN_FLAGS,
    DBN_TEXT,
    DBN_GENERATOR,
    DBN_LIST,
    DBN_RECORD
} dbn_value_kind;

typedef struct {
    dbn_value_kind kind;
    const char *name;        /* in the record that holds it */
    size_t rank, rows, cols; /* `rows` counts the items of a list or a record */
    void *data;
} dbn_value;

typedef struct {
    dbn_arena scratch, results;
} dbn_call;

typedef struct {
    const char *name;
    size_t n_arguments;
    dbn_value (*run)(dbn_call *call, const dbn_value *arguments);
} dbn_statistic;

#define DBN_STATISTIC(function, n_arguments) {#function, n_arguments, function}

/* Each file's statistics. Both levels end with a null. */
extern const dbn_statistic *const dbn_statistics[];

/* Gives DBN_BAD_STATE if the arguments do not fit together. */
dbn_status dbn_run_statistic(dbn_call *call, const dbn_statistic *statistic,
                             const dbn_value *arguments, dbn_value *result);

static inline void dbn_require(dbn_call *call, bool condition) {
    if (!condition) longjmp(call->scratch.failed, DBN_BAD_STATE);
}

#define DBN_SCRATCH(call, type, count) DBN_NEW(&(call)->scratch, type, count)

/* A loop whose rounds each give back the scratch that they took. Results stay. */
#define DBN_UPTO_FREEING(call, index, end) \
    for (size_t index = 0, index##_mark = (size_t)(call)->scratch.blocks; index < (end); \
         index++, dbn_arena_free_to(&(call)->scratch, (void *)index##_mark))

/* Reading. A vector counts as a table of one column, and a list of numbers as a vector. */
dbn_table dbn_as_table(dbn_call *call, dbn_value value, size_t rows, size_t cols);
dbn_vector dbn_as_vector(dbn_call *call, dbn_value value, size_t size);
double dbn_as_real(dbn_call *call, dbn_value value);
bool dbn_as_flag(dbn_call *call, dbn_value value);
const char *dbn_as_text(dbn_call *call, dbn_value value);
size_t dbn_as_index(dbn_call *call, dbn_value value, size_t limit);
size_t dbn_length(dbn_call *call, dbn_value list);
dbn_value dbn_item(dbn_call *call, dbn_value list, size_t index);
/* Gives DBN_NOTHING if the record has no such field. */
dbn_value dbn_field_of(dbn_call *call, dbn_value record, const char *name);

/* The same for the fields of a record. */
static inline dbn_vector dbn_vector_in(dbn_call *call, dbn_value record, const char *name,
                                       size_t size) {
    return dbn_as_vector(call, dbn_field_of(call, record, name), size);
}

static inline double dbn_real_in(dbn_call *call, dbn_value record, const char *name) {
    return dbn_as_real(call, dbn_field_of(call, record, name));
}

static inline size_t dbn_index(dbn_call *call, double number, size_t limit) {
    dbn_require(call, number >= 0 && number < (double)limit);
    return (size_t)number;
}

/* Writing. Each of these copies what it is given. */
dbn_value dbn_of_number(dbn_call *call, dbn_value_kind kind, double number);
dbn_value dbn_of_vector(dbn_call *call, dbn_value_kind kind, dbn_vector vector);
dbn_value dbn_of_table(dbn_call *call, dbn_value_kind kind, dbn_table table);
dbn_value dbn_of_items(dbn_call *call, const dbn_value *items, size_t count);
void dbn_append(dbn_call *call, dbn_value *list, dbn_value item);
void dbn_set(dbn_call *call, dbn_value *record, const char *name, dbn_value item);

#define DBN_TUPLE(call, ...) \
    dbn_of_items(call, (dbn_value[]){__VA_ARGS__}, \
                 sizeof((dbn_value[]){__VA_ARGS__}) / sizeof(dbn_value))
