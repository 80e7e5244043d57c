"""A predictor's defaults under token workers, whose writes are stale and nearly averaged."""

import math
from dataclasses import replace

from dbn._options import Token
from dbn._planning.arguments import Arguments
from dbn._planning.defaults import Defaults, Rule

BATCH_SIZE = 32
LEAST_ROWS_EACH = 3000  # with fewer, all the workers together make too few steps to learn


def _needs_help(arguments: Arguments) -> bool:
    """Tell whether several token workers train a predictor, at a scale that nobody has tuned."""
    parallel, n_jobs = arguments.parallelism
    is_untuned = parallel in ("token", "token-async")
    if isinstance(parallel, Token):
        is_untuned = parallel.scale is None
    return is_untuned and n_jobs > 1 and arguments.predicts


def adapt_arguments(arguments: Arguments, n_rows: int) -> Arguments:
    """Use no more workers than the rows bear, and centre the RBMs, which would saturate."""
    if not _needs_help(arguments):
        return arguments
    workers = min(arguments.parallelism.n_jobs, max(2, n_rows // LEAST_ROWS_EACH))
    return replace(
        arguments,
        parallelism=arguments.parallelism._replace(n_jobs=workers),
        centered=True if arguments.centered is None else arguments.centered,
    )


def adapt_rule(rule: Rule, arguments: Arguments, is_bounded: bool) -> Rule:
    """Make up for the averaging with more steps, and longer ones where units cannot blow up."""
    if not _needs_help(arguments):
        return rule

    def adapted(batch_size: int | None) -> Defaults:
        usual = rule(None)
        smaller = rule(batch_size or min(usual.batch_size, BATCH_SIZE))
        more_steps = smaller._replace(n_epochs=max(usual.n_epochs, smaller.n_epochs))
        if not is_bounded:
            return more_steps
        factor = math.sqrt(arguments.parallelism.n_jobs)
        return more_steps._replace(
            adaptive_rate=smaller.adaptive_rate * factor,
            sgd_rate=smaller.sgd_rate * factor,
            momentum=0.0,  # which would make the writes staler still
        )

    return adapted
