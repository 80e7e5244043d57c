"""An RBM's log partition function: by enumeration, or by annealed importance sampling."""

import math
import warnings
from dataclasses import dataclass, replace

from scipy.special import logsumexp

from dbn._backend import UNITS, Data, Enumeration, Layer, Stage, Units, has_energy, scores
from dbn._checks import choice
from dbn._types import Jobs

from .annealing import MAX_BRACKET, Annealed, PilotRun, anneal, reweighted, upper_estimates
from .sampler import Sampler

MAX_STATES = 2**20
MAX_STATES_ON_REQUEST = 2**30

STATES_IN_A_PART = 2**12
CHECKING_RUNS = 32  # in reverse, where the pilot's bound is too loose to confirm an estimate


class UnreliableEstimateWarning(UserWarning):
    """A likelihood or a set of samples should not be trusted as it stands."""


@dataclass(frozen=True)
class LogPartition:
    """The log of an RBM's partition function, in nats.

    Attributes
    ----------
    value : float
        Exact, or an estimate that errs low, which makes likelihoods look too good.
    stderr : float
        Its standard error; 0 when exact.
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


def require_energy(*layers: Layer) -> None:
    """Refuse unit types that define no probability."""
    if not all(has_energy(*layer.shape) for layer in layers):
        raise ValueError(
            "relu units have no exact energy, so no likelihood. Use another unit type."
        )


def count_states(units: Units) -> float:
    """Return how many states some units have, which may be infinity."""
    bits = (
        math.log2(count) if UNITS[name].one_hot else count if UNITS[name].discrete else math.inf
        for name, count in units
    )
    return 2 ** min(sum(bits), 100)


def enumerate_states(layer: Layer, n_jobs: Jobs) -> float:
    """Return log Z, summed over the states of the visible units."""
    n_parts = math.ceil(count_states(layer.visible) / STATES_IN_A_PART)
    stage = Stage(Enumeration(n_parts), [layer])
    return float(logsumexp(scores(Data.unobserved(n_parts, 1), [stage], n_jobs)))


def exact_log_partition(layer: Layer, method: str, n_jobs: Jobs) -> LogPartition | None:
    """Sum over the visible or the hidden states, or return None if `method` calls for annealing."""
    require_energy(layer)
    choice("method", method, ("auto", "exact", "ais"))
    visible_states, hidden_states = count_states(layer.visible), count_states(layer.hidden)
    fewest = min(visible_states, hidden_states)
    if method == "exact" and fewest > MAX_STATES_ON_REQUEST:
        raise ValueError("Neither layer is discrete with at most 2**30 states. Use method='ais'.")
    if method == "ais" or (method == "auto" and fewest > MAX_STATES):
        return None
    smaller = layer if visible_states <= hidden_states else layer.mirrored()
    return LogPartition(enumerate_states(smaller, n_jobs), 0.0, "exact")


def estimate_of(runs: Annealed) -> LogPartition:
    """Return what some runs say of log Z."""
    return LogPartition(runs.log_z, runs.stderr, "ais", runs.effective)


def annealed_log_partition(
    sampler: Sampler, pilot: PilotRun, n_runs: int, n_steps: int, rows: Data | None
) -> tuple[LogPartition, str | None]:
    """Estimate log Z, in reverse too if given `rows`. Return any warning with it."""
    base = reweighted(pilot.base, pilot.runs)
    runs = anneal(sampler, base, n_runs, n_steps)
    result, warning = estimate_of(runs), runs.warning()
    if rows or pilot.reverse - runs.log_z > MAX_BRACKET:
        starts, n_back = (rows, n_runs) if rows else (Data(pilot.like_data), CHECKING_RUNS)
        back = upper_estimates(sampler, base, starts, runs.log_z, n_back, n_steps)
        warning = runs.warning(back.mean())
    if rows:
        stderr = float(back.std(ddof=1) / math.sqrt(n_runs))
        result = replace(result, reverse=float(back.mean()), reverse_stderr=stderr)
    # Every estimate errs low, so a clearly higher one has found mass that this one missed.
    shortfall = pilot.runs.log_z - runs.log_z
    if warning is None and shortfall > 0.05 + 3 * math.hypot(runs.stderr, pilot.runs.stderr):
        warning = f"other runs give a log Z higher by {shortfall:.2f}"
    return result, warning


def warn_of(warning: str | None, what: str = "The estimate of log Z is") -> None:
    """Tell the caller of a public method that its answer cannot be trusted, if it cannot."""
    if warning:
        warnings.warn(
            f"{what} unreliable: {warning}. Use more n_steps in log_partition or sample, or train "
            "with more weight_decay.",
            UnreliableEstimateWarning,
            stacklevel=3,
        )
