#include "optim/parameters.h"

void dbn_update_bias(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                     dbn_rule rule, const void *argument) {
    dbn_scratch *own = dbn_own(context);
    dbn_range cols = dbn_part(context->team, layer->hidden.size, DBN_PAD);
    const float *inputs = gradient->bias_inputs ? gradient->bias_inputs : own->ones;
    dbn_weighted_row_sum(&own->products, inputs, gradient->deltas, cols, own->tile);
    rule(argument, (dbn_run){layer->visible.size * layer->weights.stride + cols.begin,
                             whole_vectors(cols.end - cols.begin), own->tile, false, 0});
}

void dbn_update_tail(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                     dbn_rule rule, const void *argument) {
    if (!gradient->tail) return;
    dbn_range own = dbn_part(context->team, dbn_tail_of(layer).size, DBN_PAD);
    rule(argument, (dbn_run){dbn_tail_offset(layer) + own.begin, own.end - own.begin,
                             gradient->tail + own.begin, false, 0});
}

float **dbn_keep_per_parameter(dbn_arena *arena, const dbn_stage *stage, const char *name) {
    float **arrays = DBN_NEW(arena, float *, stage->n_layers);
    for (size_t i = 0; i < stage->n_layers; i++)
        arrays[i] = dbn_keep(arena, name, i, dbn_layer_size(&stage->layers[i]));
    return arrays;
}
