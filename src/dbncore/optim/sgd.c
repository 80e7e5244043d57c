/* velocity = momentum velocity + gradient + weight_decay w;  w -= rate velocity. */
#include "optim/tiles.h"

typedef struct {
    const dbn_stage *stage;
    dbn_tiler tiler;
    float momentum;
    float **velocity; /* NULL without momentum */
} sgd;

typedef struct {
    const sgd *self;
    float *parameters, *velocity;
    float rate, weight_decay;
} update;

static void *create(dbn_arena *arena, const dbn_stage *stage, dbn_settings settings,
                    size_t threads) {
    sgd *self = DBN_NEW(arena, sgd, 1);
    *self =
        (sgd){stage, dbn_tiler_new(arena, stage, threads), dbn_real(settings, "momentum"), NULL};
    if (self->momentum) self->velocity = dbn_keep_per_parameter(arena, stage, "velocity");
    return self;
}

static void rule(const void *argument, dbn_run run) {
    const update u = *(const update *)argument;
    float decay = run.decays ? u.weight_decay : 0, momentum = u.self->momentum;
    for (size_t i = 0, at = run.offset; i < run.count; i += LANES, at += LANES) {
        vec weight = load(u.parameters + at), change = load(run.gradient + i) + decay * weight;
        if (u.velocity) {
            change += momentum * load(u.velocity + at);
            store(u.velocity + at, change);
        }
        store(u.parameters + at, weight - u.rate * change);
    }
}

/* Without momentum the product lands in the weights, and rows with no input are never touched. */
static void step_in_place(const update *u, dbn_context *context, const dbn_layer *layer,
                          const dbn_gradient *gradient) {
    dbn_region own = dbn_own_weights(context, layer);
    dbn_product product = dbn_gradient_product(context, gradient, own);
    product.out = dbn_block(layer->weights, own.rows, own.cols);
    product.blend = true;
    product.keep = 1 - u->rate * u->weight_decay;
    product.scale = -u->rate;
    dbn_multiply(product);
}

static void step(void *state, dbn_context *context, dbn_step step) {
    const sgd *self = state;
    for (size_t i = 0; i < self->stage->n_layers; i++) {
        const dbn_layer *layer = &self->stage->layers[i];
        const dbn_gradient *gradient = &step.gradients[i];
        update u = {self, layer->weights.data, self->velocity ? self->velocity[i] : NULL, step.rate,
                    step.weight_decay};
        if (u.velocity) dbn_visit_weights(&self->tiler, context, layer, gradient, rule, &u);
        else step_in_place(&u, context, layer, gradient);
        dbn_visit_bias(&self->tiler, context, layer, gradient, rule, &u);
        dbn_visit_tail(context, layer, gradient, rule, &u);
    }
}

const dbn_optimizer dbn_sgd = {"sgd", create, step};
