/* Draws of a Gaussian unit may be reflected at the ends of its column's support, and rounded. This
 * scores what that adds to a row's log-likelihood: the log of the mean, over h given the row, of
 *     P(the values that end at the row's | h) / p(the row's own | h).
 *
 * The first layer draws h, and the second faces down. "lows", "highs" and "widths" have an entry
 * for each visible unit, and a width is that of a whole number, or else 0. NaN cells, and units
 * past the end of a row, are summed out by a Gibbs chain. */
#include "base/log_sum.h"
#include "learn/objective.h"

#define SETTINGS(FIELD) \
    FIELD(size_t, steps) FIELD(dbn_floats, lows) FIELD(dbn_floats, highs) FIELD(dbn_floats, widths)
typedef DBN_STRUCT(SETTINGS) settings;

#define LOG_ROOT_OF_TURN 0.9189385332046727
/* A value outside the support is never drawn. It keeps this part of its Gaussian probability, so
 * that one new extreme does not make a mean score infinite. */
#define OUTSIDE 1e-3
#define MIN_WIDTH 1e-2 /* in standard deviations; over less, the density is level */
#define FAR_OUT 30     /* beyond so many, erfc would underflow */

typedef struct {
    settings given;
    const dbn_layer *up, *down;
    dbn_matrix observed, visible, visible_input, hidden;
    dbn_log_sum *sums;
} folding;

static void check_stage(dbn_check *check, const dbn_stage *stage) {
    const settings *given = stage->settings;
    size_t size = stage->layers->visible.size;
    dbn_require_layers(check, stage->n_layers, 2, 2);
    check->width = dbn_max(check->width, size);
    dbn_require_input(check, stage->layers);
    dbn_require_mirror(check, stage->layers, stage->layers + 1);
    DBN_REQUIRE(check, given->steps, "it needs at least one step");
    DBN_REQUIRE(check,
                given->lows.count == given->highs.count && given->lows.count == given->widths.count,
                "lows, highs and widths must be as long as each other");
}

static void *create(dbn_arena *arena, const dbn_stage *stage, size_t rows) {
    const dbn_layer *layer = stage->layers;
    size_t size = layer->visible.size;
    folding *self = DBN_NEW(arena, folding, 1);
    *self = (folding){*(const settings *)stage->settings,
                      layer,
                      layer + 1,
                      dbn_matrix_new(arena, rows, size),
                      dbn_matrix_new(arena, rows, size),
                      dbn_matrix_new(arena, rows, size),
                      dbn_matrix_new(arena, rows, layer->hidden.size),
                      DBN_NEW(arena, dbn_log_sum, rows)};
    return self;
}

static double log_density(double z) { return -z * z / 2 - LOG_ROOT_OF_TURN; }

static double log_tail(double z) {
    return z < FAR_OUT ? log(erfc(z * sqrt(0.5)) / 2) : log_density(z) - log(z + 1 / z);
}

/* The log of a standard normal's mean density over an interval around z. */
static double log_mean_density(double z, double width) {
    if (width < MIN_WIDTH) return log_density(z);
    double near = log_tail(fabs(z) - width / 2), far = log_tail(fabs(z) + width / 2);
    return near + log1p(-exp(far - near)) - log(width);
}

/* All in standard deviations from the mean. */
static double log_ratio(double z, double low, double high, double width) {
    dbn_log_sum sum = DBN_EMPTY_LOG_SUM;
    double images[] = {z, 2 * low - z, 2 * high - z, z - 2 * (high - low)};
    if (z < low || z > high) return log(OUTSIDE) + log_mean_density(z, width) - log_density(z);
    for (size_t i = 0; i < 4; i++)
        if (isfinite(images[i])) dbn_add_log(&sum, log_mean_density(images[i], width));
    return dbn_log_of(sum) - log_density(z);
}

static double log_ratio_of_row(const folding *self, const float *input, const float *observed) {
    const settings *given = &self->given;
    const dbn_unit_layer *units = &self->down->hidden;
    double total = 0;
    DBN_EACH_SEGMENT(segment, units) {
        if (segment->type != &dbn_gaussian) continue;
        DBN_EACH(i, dbn_overlap(segment->range, dbn_upto(given->lows.count))) {
            if (isnan(observed[i])) continue;
            double root = exp(units->parameter[i] / 2), mean = input[i] / (root * root);
            total +=
                log_ratio((observed[i] - mean) * root, (given->lows.values[i] - mean) * root,
                          (given->highs.values[i] - mean) * root, given->widths.values[i] * root);
        }
    }
    return total;
}

static dbn_matrix run(void *state, dbn_context *context, dbn_batch *batch, dbn_matrix input,
                      dbn_gradient *gradients) {
    folding *self = state;
    const dbn_unit_layer *lower = &self->down->hidden, *upper = &self->up->hidden;
    dbn_matrix visible = dbn_top(self->visible, input.rows),
               hidden = dbn_top(self->hidden, input.rows);
    dbn_response below = {self->visible_input, DBN_NO_MATRIX, visible, self->observed};
    for (size_t r = 0; r < input.rows; r++) {
        for (size_t c = 0; c < lower->size; c++)
            dbn_row(self->observed, r)[c] = c < input.cols ? dbn_row(input, r)[c] : NAN;
        dbn_copy(dbn_row(below.input, r), self->up->visible.base, dbn_upto(lower->size));
        self->sums[r] = DBN_EMPTY_LOG_SUM;
    }
    /* The first quarter of the steps lets the chain forget its start. */
    size_t steps = self->given.steps, burn_in = steps / 4;
    for (size_t step = 0; step < steps; step++) {
        dbn_key key = dbn_next_key(context), hidden_key = dbn_next_key(context);
        for (size_t r = 0; r < input.rows; r++)
            dbn_respond(lower, dbn_upto(lower->size),
                        dbn_content_key(key, dbn_row(input, r), input.cols), below, r);
        dbn_up(context, self->up, visible, dbn_input_only(hidden));
        for (size_t r = 0; r < input.rows; r++)
            dbn_activate(upper, dbn_upto(upper->size), dbn_row(hidden, r),
                         dbn_content_key(hidden_key, dbn_row(input, r), input.cols), NULL,
                         dbn_row(hidden, r));
        dbn_up(context, self->down, hidden, dbn_input_only(below.input));
        for (size_t r = 0; step >= burn_in && r < input.rows; r++)
            dbn_add_log(&self->sums[r], log_ratio_of_row(self, dbn_row(below.input, r),
                                                         dbn_row(self->observed, r)));
    }
    for (size_t r = 0; r < input.rows; r++)
        dbn_add_score(context, r, dbn_log_of(self->sums[r]) - log((double)(steps - burn_in)));
    return visible;
}

const dbn_objective dbn_folding = {"folding", DBN_SCHEMA(SETTINGS), check_stage, create, run, NULL,
                                   false};
