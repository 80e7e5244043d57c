/* Spreads a few labels over the graph of nearest rows, by Poisson learning (Calder, Cook, Thorpe
 * and Slepčev 2020). bench/few_labels.py measures these settings. */
#include "statistics/sorting.h"

enum { MAX_ITERATIONS = 300 };
#define TINY 1e-6
#define TOLERANCE 1e-3
#define DECAY 1e-5 /* of the walk on the graph, which keeps a part with no label at zero */
#define SURE_FRACTION 0.8

/* Each edge counts in both directions. Edge e leads from row e % rows. */
typedef struct {
    dbn_table weights;
    size_t *ends;
    dbn_vector scales; /* one over the root of each row's degree, which the weights include */
} graph;

/* The weights are a Gaussian kernel as wide as each row's neighbourhood. */
static graph graph_of(dbn_call *call, dbn_value neighbours) {
    dbn_table weights = dbn_as_table(call, dbn_item(call, neighbours, 0), DBN_ANY, DBN_ANY);
    size_t n_rows = weights.rows, n_edges = n_rows * weights.cols;
    dbn_codes ends = dbn_codes_of(
        call, dbn_cells(dbn_as_table(call, dbn_item(call, neighbours, 1), n_rows, weights.cols)));
    dbn_require(call, ends.limit <= n_rows);
    dbn_vector scales = dbn_vector_new(call, n_rows);
    DBN_UPTO(e, n_edges) {
        double width = DBN_CELL(weights, e % n_rows, weights.cols - 1) + 1e-12;
        weights.at[e] = exp(-4 * dbn_square(weights.at[e] / width));
        scales.at[e % n_rows] += weights.at[e], scales.at[ends.at[e]] += weights.at[e];
    }
    DBN_UPTO(r, n_rows) scales.at[r] = 1 / sqrt(scales.at[r]);
    DBN_UPTO(e, n_edges) weights.at[e] *= scales.at[e % n_rows] * scales.at[ends.at[e]];
    return (graph){weights, ends.at, scales};
}

/* Here scores have a column for each row, so that an edge touches two short runs. */
static void apply_laplacian(graph g, dbn_table scores, dbn_table result) {
    DBN_UPTO(i, scores.rows * scores.cols) result.at[i] = (1 + DECAY) * scores.at[i];
    DBN_UPTO(r, g.weights.rows)
        DBN_UPTO(k, g.weights.cols) {
            size_t end = g.ends[k * g.weights.rows + r];
            dbn_add_multiple(dbn_column(result, r), -DBN_CELL(g.weights, r, k),
                             dbn_column(scores, end));
            dbn_add_multiple(dbn_column(result, end), -DBN_CELL(g.weights, r, k),
                             dbn_column(scores, r));
        }
}

/* By conjugate gradients. It overwrites the sources. */
static dbn_table solve(dbn_call *call, graph g, dbn_table sources) {
    dbn_table solution = dbn_table_new(call, sources.rows, sources.cols);
    dbn_table direction = dbn_table_copy(call, sources), image = dbn_table_copy(call, sources);
    dbn_vector residual = dbn_cells(sources);
    double square = dbn_dot(residual, residual), enough = dbn_square(TOLERANCE) * square;
    for (size_t i = 0; i < MAX_ITERATIONS && square > enough; i++) {
        apply_laplacian(g, direction, image);
        double step = square / dbn_dot(dbn_cells(direction), dbn_cells(image)), before = square;
        dbn_add_multiple(dbn_cells(solution), step, dbn_cells(direction));
        dbn_add_multiple(residual, -step, dbn_cells(image));
        square = dbn_dot(residual, residual);
        DBN_UPTO(k, residual.size)
            direction.at[k] = residual.at[k] + square / before * direction.at[k];
    }
    return solution;
}

static size_t root_of(size_t *parents, size_t row) {
    while (parents[row] != row) row = parents[row] = parents[parents[row]];
    return row;
}

/* Marks the rows whose connected part of the graph has several classes. */
static bool *contested_rows(dbn_call *call, graph g, dbn_codes guesses) {
    size_t n_rows = guesses.size, *parents = DBN_SCRATCH(call, size_t, n_rows);
    DBN_UPTO(r, n_rows) parents[r] = r;
    DBN_UPTO(e, n_rows * g.weights.cols) {
        size_t one = root_of(parents, e % n_rows), other = root_of(parents, g.ends[e]);
        parents[one] = other;
    }
    bool *is_contested = DBN_SCRATCH(call, bool, n_rows);
    DBN_UPTO(r, n_rows)
        is_contested[root_of(parents, r)] |= guesses.at[r] != guesses.at[root_of(parents, r)];
    DBN_UPTO(r, n_rows) is_contested[r] = is_contested[root_of(parents, r)];
    return is_contested;
}

static dbn_value spread_labels(dbn_call *call, const dbn_value *arguments) {
    graph g = graph_of(call, arguments[0]);
    size_t n_rows = g.weights.rows, n_classes = dbn_as_index(call, arguments[2], UINT32_MAX);
    dbn_require(call, n_classes > 0);
    dbn_vector labels = dbn_as_vector(call, arguments[1], n_rows);
    dbn_table sources = dbn_table_new(call, n_classes, n_rows);
    dbn_vector counts = dbn_vector_new(call, n_classes);
    DBN_UPTO(r, n_rows)
        if (labels.at[r] >= 0) counts.at[dbn_index(call, labels.at[r], n_classes)]++;
    DBN_UPTO(r, n_rows)
        DBN_UPTO(k, labels.at[r] >= 0 ? n_classes : 0)
            DBN_CELL(sources, k, r) = ((k == labels.at[r]) - 1.0 / n_classes) * g.scales.at[r] /
                                      counts.at[(size_t)labels.at[r]];

    dbn_table scores = solve(call, g, sources);
    dbn_codes guesses = dbn_codes_new(call, n_rows, n_classes);
    dbn_vector doubts = dbn_vector_new(call, n_rows), is_sure = dbn_vector_new(call, n_rows);
    DBN_UPTO(r, n_rows) {
        dbn_vector own = dbn_column(scores, r);
        double best = own.at[guesses.at[r] = dbn_argmax(own)];
        own.at[guesses.at[r]] = -INFINITY;
        doubts.at[r] = g.scales.at[r] * (dbn_largest(own) - best);
    }
    /* In a part of the graph that one class has to itself, a low score means only a long way. */
    size_t *ranks = dbn_ranks_within(call, guesses, doubts);
    bool *is_contested = contested_rows(call, g, guesses);
    dbn_vector sizes = dbn_count_codes(call, guesses);
    DBN_UPTO(r, n_rows)
        is_sure.at[r] = doubts.at[r] < 0 &&
                        (!is_contested[r] || ranks[r] < SURE_FRACTION * sizes.at[guesses.at[r]]);
    return DBN_TUPLE(call, dbn_of_codes(call, guesses), dbn_of_vector(call, DBN_FLAGS, is_sure));
}

static dbn_value on_sphere(dbn_call *call, const dbn_value *arguments) {
    dbn_table points = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector squares = dbn_vector_new(call, points.rows);
    DBN_UPTO(c, points.cols) {
        dbn_vector own = dbn_column(points, c);
        double root = sqrt(dbn_std(own) + TINY);
        DBN_UPTO(r, own.size) squares.at[r] += dbn_square(own.at[r] /= root);
    }
    DBN_UPTO(c, points.cols)
        DBN_UPTO(r, points.rows) DBN_CELL(points, r, c) /= sqrt(squares.at[r]) + TINY;
    return dbn_of_table(call, DBN_REALS, points);
}

const dbn_statistic dbn_graph_statistics[] = {
    DBN_STATISTIC(spread_labels, 3), DBN_STATISTIC(on_sphere, 1), {0}};
