/* What supervises some rows, as a Supervision has it. */
#pragma once
#include "statistics/sorting.h"

typedef struct {
    size_t rows, size;
    dbn_vector weights;
    dbn_codes labels;  /* none if there are targets */
    dbn_table targets; /* a column for each output */
    bool is_multilabel, is_poisson;
    dbn_vector quantiles; /* which the outputs take in turn */
} dbn_supervision;

static inline dbn_supervision dbn_as_supervision(dbn_call *call, dbn_value value) {
    dbn_value loss = dbn_field_of(call, value, "loss"),
              labels = dbn_field_of(call, value, "labels");
    const char *name = dbn_as_text(call, dbn_field_of(call, loss, "name"));
    dbn_supervision known = {.size =
                                 dbn_as_index(call, dbn_field_of(call, value, "size"), UINT32_MAX),
                             .weights = dbn_vector_in(call, value, "weights", DBN_ANY),
                             .is_multilabel = !strcmp(name, "multilabel"),
                             .is_poisson = !strcmp(name, "poisson"),
                             .quantiles = dbn_vector_in(call, loss, "quantiles", DBN_ANY)};
    known.rows = known.weights.size;
    if (labels.kind) known.labels = dbn_codes_of(call, dbn_as_vector(call, labels, known.rows));
    else
        known.targets =
            dbn_as_table(call, dbn_field_of(call, value, "targets"), known.rows, known.size);
    dbn_require(call, known.labels.limit <= known.size);
    return known;
}
