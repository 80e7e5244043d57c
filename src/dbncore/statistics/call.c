#include "statistics/call.h"

dbn_status dbn_run_statistic(dbn_call *call, const dbn_statistic *statistic,
                             const dbn_value *arguments, dbn_value *result) {
    if (setjmp(call->results.failed)) return DBN_NO_MEMORY;
    switch (setjmp(call->scratch.failed)) {
    case DBN_OK: break;
    case DBN_NO_MEMORY: return DBN_NO_MEMORY;
    default: return DBN_BAD_STATE;
    }
    *result = statistic->run(call, arguments);
    return DBN_OK;
}

dbn_table dbn_as_table(dbn_call *call, dbn_value value, size_t rows, size_t cols) {
    dbn_table table = {value.data, value.rows, value.cols};
    if (value.kind == DBN_LIST) {
        table = (dbn_table){DBN_SCRATCH(call, double, value.rows), value.rows, 1};
        DBN_UPTO(i, value.rows) table.at[i] = dbn_as_real(call, dbn_item(call, value, i));
    } else dbn_require(call, value.kind == DBN_REALS);
    dbn_require(call, rows == DBN_ANY || rows == table.rows);
    dbn_require(call, cols == DBN_ANY || cols == table.cols);
    return table;
}

dbn_vector dbn_as_vector(dbn_call *call, dbn_value value, size_t size) {
    return dbn_cells(dbn_as_table(call, value, size, 1));
}

double dbn_as_real(dbn_call *call, dbn_value value) { return dbn_as_vector(call, value, 1).at[0]; }

bool dbn_as_flag(dbn_call *call, dbn_value value) { return dbn_as_real(call, value) != 0; }

const char *dbn_as_text(dbn_call *call, dbn_value value) {
    dbn_require(call, value.kind == DBN_TEXT);
    return value.data;
}

size_t dbn_as_index(dbn_call *call, dbn_value value, size_t limit) {
    return dbn_index(call, dbn_as_real(call, value), limit);
}

size_t dbn_length(dbn_call *call, dbn_value list) {
    dbn_require(call, list.kind == DBN_LIST || list.kind == DBN_RECORD);
    return list.rows;
}

dbn_value dbn_item(dbn_call *call, dbn_value list, size_t index) {
    dbn_require(call, index < dbn_length(call, list));
    return ((dbn_value *)list.data)[index];
}

dbn_value dbn_field_of(dbn_call *call, dbn_value record, const char *name) {
    dbn_require(call, record.kind == DBN_RECORD);
    const dbn_value *items = record.data;
    DBN_UPTO(i, record.rows)
        if (!strcmp(items[i].name, name)) return items[i];
    return (dbn_value){0};
}

static void *copied(dbn_call *call, const void *from, size_t count, size_t room, size_t size) {
    void *to = dbn_alloc(&call->results, room, size);
    return count ? memcpy(to, from, count * size) : to;
}

static dbn_value of_array(dbn_call *call, dbn_value_kind kind, size_t rank, dbn_table table) {
    size_t count = table.rows * table.cols;
    void *data = copied(call, table.at, count, count, sizeof(double));
    return (dbn_value){kind, NULL, rank, table.rows, table.cols, data};
}

dbn_value dbn_of_number(dbn_call *call, dbn_value_kind kind, double number) {
    return of_array(call, kind, 0, (dbn_table){&number, 1, 1});
}

dbn_value dbn_of_vector(dbn_call *call, dbn_value_kind kind, dbn_vector vector) {
    return of_array(call, kind, 1, (dbn_table){vector.at, vector.size, 1});
}

dbn_value dbn_of_table(dbn_call *call, dbn_value_kind kind, dbn_table table) {
    return of_array(call, kind, 2, table);
}

dbn_value dbn_of_items(dbn_call *call, const dbn_value *items, size_t count) {
    dbn_value list = {.kind = DBN_LIST};
    DBN_UPTO(i, count) dbn_append(call, &list, items[i]);
    return list;
}

void dbn_append(dbn_call *call, dbn_value *list, dbn_value item) {
    size_t count = list->rows++;
    bool is_full = !(count & (count - 1)); /* since its room doubles at each power of two */
    if (is_full) list->data = copied(call, list->data, count, 2 * count + 1, sizeof item);
    ((dbn_value *)list->data)[count] = item;
}

void dbn_set(dbn_call *call, dbn_value *record, const char *name, dbn_value item) {
    record->kind = DBN_RECORD;
    item.name = copied(call, name, strlen(name), strlen(name) + 1, 1);
    dbn_append(call, record, item);
}
