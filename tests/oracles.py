"""The maths again, slowly, in float64, sharing nothing with the core."""

import itertools

import numpy as np
from scipy import special, stats

UNITS = [
    "bernoulli",
    "spin",
    "categorical",
    "gaussian",
    "exponential",
    "truncated_exponential",
    "relu",
]
PARTS = ["weights", "hidden_bias", "visible_bias", "visible_log_precision", "hidden_log_precision"]


def log_normaliser(unit, a, log_precision=0.0):
    """A(a), summed over the last axis."""
    if unit == "categorical":
        return special.logsumexp(a, axis=-1)
    each = {
        "bernoulli": lambda: np.logaddexp(0, a),
        "spin": lambda: np.logaddexp(a, -a),
        "gaussian": lambda: (a**2 / np.exp(log_precision) + np.log(2 * np.pi) - log_precision) / 2,
        "exponential": lambda: -np.log(-a),
        "truncated_exponential": lambda: np.maximum(a, 0) + np.log(special.exprel(-np.abs(a))),
        "relu": lambda: np.maximum(a, 0) ** 2 / 2,
    }
    return each[unit]().sum(axis=-1)


def mean(unit, a, log_precision=0.0):
    return {
        "bernoulli": lambda: special.expit(a),
        "spin": lambda: np.tanh(a),
        "categorical": lambda: special.softmax(a, axis=-1),
        "gaussian": lambda: a / np.exp(log_precision),
        "exponential": lambda: -1 / a,
        "truncated_exponential": lambda: -1 / np.expm1(-a) - 1 / a,
        "relu": lambda: np.maximum(a, 0),
    }[unit]()


def _runs(side):
    first = 0
    for unit, count in side:
        yield unit, slice(first, first + count)
        first += count


def side_mean(side, a, log_precision):
    return np.hstack([mean(unit, a[:, s], log_precision[s]) for unit, s in _runs(side)])


def side_normaliser(side, a, log_precision):
    return sum(log_normaliser(unit, a[:, s], log_precision[s]) for unit, s in _runs(side))


def side_weight(side, a, log_precision, y):
    """The log of the unnormalised probability of y."""
    total = (a * y).sum(axis=-1)
    for unit, s in _runs(side):
        if unit == "gaussian":
            total = total - (np.exp(log_precision[s]) * y[:, s] ** 2).sum(axis=-1) / 2
    return total


def states(side):
    """Every state of a discrete side."""
    variables = []
    for unit, count in side:
        values = {"bernoulli": [[0], [1]], "spin": [[-1], [1]]}
        variables += [np.eye(count)] if unit == "categorical" else [values[unit]] * count
    return np.array([np.concatenate(state) for state in itertools.product(*variables)], float)


class Twin:
    """A float64 copy of a layer."""

    def __init__(self, layer):
        self.visible, self.hidden = layer.visible, layer.hidden
        for part in PARTS:
            setattr(self, part, getattr(layer, part).astype(float))

    def up(self, v):
        return side_mean(
            self.hidden, v @ self.weights + self.hidden_bias, self.hidden_log_precision
        )

    def log_p_hidden(self, v, h):
        given = self.hidden, v @ self.weights + self.hidden_bias, self.hidden_log_precision
        return side_weight(*given, h) - side_normaliser(*given)

    def log_p_visible(self, h, v):
        given = self.visible, h @ self.weights.T + self.visible_bias, self.visible_log_precision
        return side_weight(*given, v) - side_normaliser(*given)

    def log_weight(self, v):
        own = side_weight(self.visible, self.visible_bias, self.visible_log_precision, v)
        a = v @ self.weights + self.hidden_bias
        return own + side_normaliser(self.hidden, a, self.hidden_log_precision)

    def log_z(self):
        if all(unit in UNITS[:3] for unit, _ in self.visible):
            return special.logsumexp(self.log_weight(states(self.visible)))
        h = states(self.hidden)
        a = h @ self.weights.T + self.visible_bias
        rest = side_normaliser(self.visible, a, self.visible_log_precision)
        return special.logsumexp(h @ self.hidden_bias + rest)


def finite_differences(loss, array, step=1e-5):
    gradient = np.zeros_like(array)
    for index in np.ndindex(array.shape):
        kept = array[index]
        array[index] = kept + step
        above = loss()
        array[index] = kept - step
        gradient[index] = (above - loss()) / (2 * step)
        array[index] = kept
    return gradient


def assert_distributed(draws, values, chances):
    """A chi-squared test that the rows of `draws` come from `values` with these chances."""
    counts = (draws[:, None] == values).all(axis=2).sum(axis=0)
    assert counts.sum() == len(draws)
    expected = chances / chances.sum() * len(draws)
    rare = expected < 5
    if rare.any():
        counts, expected = (np.append(x[~rare], x[rare].sum()) for x in (counts, expected))
    assert stats.chisquare(counts, expected).pvalue > 1e-4
