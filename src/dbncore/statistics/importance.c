/* Importance sampling: what the weights of annealing runs say. */
#include "statistics/sorting.h"

enum { MAX_NEWTON_STEPS = 100, MAX_HALVINGS = 40 };
#define MIN_ACCEPTANCE 0.003
#define STUCK_FRACTION 0.1 /* of the chains, which may accept less than that */
#define MAX_CHANGE 3       /* runs that all end in one mode say which way to go, and not how far */
#define MIN_EFFECTIVE_AFTER 30 /* runs that must still carry weight after a change */

static dbn_value importance_weights(dbn_call *call, const dbn_value *arguments) {
    dbn_vector weights = dbn_as_vector(call, arguments[0], DBN_ANY);
    double count = weights.size, log_mean = dbn_softmax(weights) - log(count);
    return DBN_TUPLE(call, dbn_of_vector(call, DBN_REALS, weights),
                     dbn_of_number(call, DBN_REALS, log_mean),
                     dbn_of_number(call, DBN_REALS, dbn_std(weights) * count / sqrt(count - 1)),
                     dbn_of_number(call, DBN_REALS, 1 / dbn_dot(weights, weights)));
}

typedef struct {
    dbn_vector weights, tilted;
    dbn_table places;
    double ridge;
} runs;

/* The log of the weights' sum after a change, plus the ridge's penalty. It sets `tilted`. */
static double loss_at(runs *own, dbn_vector change) {
    DBN_UPTO(r, own->weights.size) own->tilted.at[r] = log(own->weights.at[r]);
    DBN_UPTO(k, change.size)
        dbn_add_multiple(own->tilted, change.at[k], dbn_column(own->places, k));
    return dbn_softmax(own->tilted) + own->ridge * dbn_dot(change, change) / 2;
}

static dbn_vector newton_step(dbn_call *call, const runs *own, dbn_vector change) {
    dbn_table scaled = dbn_table_copy(call, own->places);
    dbn_vector step = dbn_vector_new(call, change.size);
    DBN_UPTO(k, change.size) {
        dbn_vector places = dbn_column(scaled, k);
        double mean = dbn_dot(own->tilted, places);
        step.at[k] = -mean - own->ridge * change.at[k];
        DBN_UPTO(r, places.size) places.at[r] = (places.at[r] - mean) * sqrt(own->tilted.at[r]);
    }
    dbn_table hessian = dbn_products(call, scaled);
    DBN_UPTO(k, change.size) DBN_CELL(hessian, k, k) += own->ridge;
    dbn_solve(hessian, step);
    return step;
}

static dbn_vector best_change(dbn_call *call, runs *own) {
    dbn_vector change = dbn_vector_new(call, own->places.cols);
    double loss = loss_at(own, change);
    DBN_UPTO_FREEING(call, i, MAX_NEWTON_STEPS) {
        dbn_vector step = newton_step(call, own, change);
        if (!(dbn_dot(step, step) > 1e-12)) break;
        double before = loss, length = 1;
        dbn_add_multiple(change, length, step);
        for (size_t n = 0; (loss = loss_at(own, change)) > before && n < MAX_HALVINGS; n++)
            dbn_add_multiple(change, -(length /= 2), step);
    }
    return change;
}

static dbn_value centring_change(dbn_call *call, const dbn_value *arguments) {
    dbn_vector weights = dbn_as_vector(call, arguments[0], DBN_ANY), change;
    runs own = {weights, dbn_vector_new(call, weights.size),
                dbn_as_table(call, arguments[1], weights.size, DBN_ANY), 0.001};
    double enough = fmin(MIN_EFFECTIVE_AFTER, 1 / dbn_dot(weights, weights));
    do own.ridge *= 10, change = best_change(call, &own);
    while (1 / dbn_dot(own.tilted, own.tilted) < enough && own.ridge < 5);
    double excess = fmax(1, sqrt(dbn_dot(change, change)) / MAX_CHANGE);
    DBN_UPTO(k, change.size) change.at[k] /= excess;
    return dbn_of_vector(call, DBN_REALS, change);
}

static dbn_value are_accepted(dbn_call *call, const dbn_value *arguments) {
    dbn_vector states = dbn_as_vector(call, arguments[0], DBN_ANY);
    dbn_vector proposals = dbn_as_vector(call, arguments[1], DBN_ANY);
    dbn_vector rates = dbn_vector_new(call, states.size);
    DBN_UPTO(s, states.size)
        DBN_UPTO(p, proposals.size)
            rates.at[s] +=
                exp(dbn_clip(proposals.at[p] - states.at[s], -INFINITY, 0)) / proposals.size;
    double low_rate = dbn_quantile(dbn_sorted(call, rates), STUCK_FRACTION, NULL);
    return dbn_of_number(call, DBN_FLAGS, low_rate > MIN_ACCEPTANCE);
}

const dbn_statistic dbn_importance_statistics[] = {DBN_STATISTIC(importance_weights, 1),
                                                   DBN_STATISTIC(centring_change, 2),
                                                   DBN_STATISTIC(are_accepted, 2),
                                                   {0}};
