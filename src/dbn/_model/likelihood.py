"""An RBM's log partition function: by enumeration, or by annealed importance sampling."""

import math
import warnings
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from dbn._checks import choice, whole
from dbn._engine.job import Data, scores
from dbn._engine.layer import Layer
from dbn._engine.settings import FreeEnergy
from dbn._engine.stages import Stage, anneal
from dbn._engine.units import UNITS, Side, units_in

MOST_STATES = 2**20
MOST_STATES_ON_REQUEST = 2**30
STATES_AT_A_TIME = 2**15
LEAST_EFFECTIVE_SHARE = 0.1
LARGEST_GAP = 2.0  # nats between the forward and reverse estimates


class UnreliableEstimateWarning(UserWarning):
    """An estimate of the partition function should not be trusted as it stands."""


@dataclass(frozen=True)
class LogPartition:
    """The log of an RBM's partition function, in nats.

    Attributes
    ----------
    value : float
        Exact, or an estimate that errs low, which makes likelihoods look too good.
    stderr : float
        Its standard error; 0 when exact. It cannot see a mode that every run missed.
    method : {"exact", "ais"}
        How it was found.
    effective_runs : float or None
        The effective sample size of the annealing runs.
    reverse, reverse_stderr : float or None
        The estimate by reverse annealing, which errs high, if it was asked for.
    """

    value: float
    stderr: float
    method: str
    effective_runs: float | None = None
    reverse: float | None = None
    reverse_stderr: float | None = None

    def __float__(self) -> float:
        return self.value


class Remembered(NamedTuple):
    """The most thorough log Z found so far for a layer's parameters."""

    digest: int  # of those parameters, which the user can edit in place
    effort: int
    result: LogPartition


def digest_of(layer: Layer) -> int:
    """Return a checksum of a layer's parameters."""
    return zlib.crc32(layer.buffer.data)


def require_energy(*layers: Layer) -> None:
    """Refuse unit types that define no probability."""
    if any(
        not unit.has_energy for layer in layers for unit in units_in(layer.visible, layer.hidden)
    ):
        raise ValueError(
            "relu units have no exact energy, so no likelihood. Use another unit type."
        )


def _variables(side: Side) -> list[np.ndarray] | None:
    """List the states of each of a side's variables, or return None if they are not finite."""
    variables: list[np.ndarray] = []
    for name, count in side:
        if UNITS[name].one_hot:
            variables.append(np.eye(count, dtype=np.float32))
        elif UNITS[name].discrete:
            variables += [np.array(UNITS[name][:2], np.float32)[:, None]] * count
        else:
            return None
    return variables


def _count_states(side: Side) -> float:
    variables = _variables(side)
    return math.inf if variables is None else math.prod(map(len, variables))


def _enumerate(layer: Layer, n_jobs: int | None) -> float:
    variables = _variables(layer.visible) or []
    n_states, totals = int(_count_states(layer.visible)), []
    for begin in range(0, n_states, STATES_AT_A_TIME):
        number, columns = np.arange(begin, min(begin + STATES_AT_A_TIME, n_states)), []
        for states in variables:
            number, digit = np.divmod(number, len(states))
            columns.append(states[digit])
        data = Data.of_units(np.hstack(columns))
        totals.append(logsumexp(scores(data, [Stage(FreeEnergy(), [layer])], n_jobs)))
    return float(logsumexp(totals))


def log_partition(
    layer: Layer,
    method: str,
    n_runs: int,
    n_steps: int,
    start: Data | None,
    key: int,
    n_jobs: int | None,
) -> LogPartition:
    """Compute or estimate log Z. Reverse annealing runs too if it is given rows to `start` from."""
    require_energy(layer)
    choice("method", method, ("auto", "exact", "ais"))
    n_runs, n_steps = whole("n_runs", n_runs, least=2), whole("n_steps", n_steps, most=10**7)
    visible_states, hidden_states = _count_states(layer.visible), _count_states(layer.hidden)
    fewest = min(visible_states, hidden_states)
    if method == "exact" and fewest > MOST_STATES_ON_REQUEST:
        raise ValueError("Neither side is discrete with at most 2**30 states. Use method='ais'.")
    if method == "exact" or (method == "auto" and fewest <= MOST_STATES):
        smaller = layer if visible_states <= hidden_states else layer.mirrored()
        return LogPartition(_enumerate(smaller, n_jobs), 0.0, "exact")

    unobserved = Data.unobserved(n_runs, layer.n_visible)
    log_weights = scores(unobserved, [anneal(layer, n_steps)], n_jobs, key)
    if not np.isfinite(log_weights).all():
        raise ValueError(
            "This model's density does not integrate. Train it with more weight_decay."
        )
    weights = np.exp(log_weights - log_weights.max())
    value = float(log_weights.max() + np.log(weights.mean()))
    stderr = float(weights.std(ddof=1) / (weights.mean() * math.sqrt(n_runs)))
    effective = float(weights.sum() ** 2 / (weights**2).sum())
    if effective < max(LEAST_EFFECTIVE_SHARE * n_runs, 1.5):
        _warn(f"only {effective:.1f} of {n_runs} annealing runs carry any weight")
    if start is None:
        return LogPartition(value, stderr, "ais", effective)

    rows = np.linspace(0, start.table.shape[0] - 1, n_runs).astype(np.int64)
    upper = -scores(start, [anneal(layer, n_steps, reverse=True)], n_jobs, key + 1, rows)
    reverse, reverse_stderr = float(upper.mean()), float(upper.std(ddof=1) / math.sqrt(n_runs))
    if abs(reverse - value) > LARGEST_GAP + 3 * math.hypot(stderr, reverse_stderr):
        _warn(f"annealing gives {value:.1f} forwards and {reverse:.1f} in reverse")
    return LogPartition(value, stderr, "ais", effective, reverse, reverse_stderr)


def _warn(reason: str) -> None:
    message = (
        f"The estimate of log Z is unreliable: {reason}. Call log_partition with more n_steps."
    )
    warnings.warn(message, UnreliableEstimateWarning, stacklevel=4)
