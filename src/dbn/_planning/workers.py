"""Defaults under token workers, whose writes are stale."""

import warnings
from dataclasses import replace

from dbn._engine.threads import rows_in_a_turn
from dbn._options import Token
from dbn._planning.arguments import Arguments
from dbn._planning.defaults import Defaults, Rule

LEAST_BATCH = 32
LEAST_ROWS_EACH = 3000  # with fewer, all the workers together make too few steps to learn


def _is_untuned(arguments: Arguments) -> bool:
    """Tell whether several token workers train, at a scale that nobody has tuned."""
    parallel, n_jobs = arguments.parallelism
    is_untuned = parallel in ("token", "token-async")
    if isinstance(parallel, Token):
        is_untuned = parallel.scale is None
    return is_untuned and n_jobs > 1


def _needs_help(arguments: Arguments) -> bool:
    return _is_untuned(arguments) and arguments.predicts


def warn_of_lost_likelihood(arguments: Arguments) -> None:
    """Point out a model of the density that token workers train. No setting makes up for them."""
    if _is_untuned(arguments) and arguments.models_density:
        warnings.warn(
            "Token workers give an RBM a lower likelihood than one worker does, and the more of "
            "them the lower. Use parallel='sync', which loses nothing, or dbn.Token(scale=...) "
            "to tune them yourself.",
            stacklevel=5,
        )


def adapt_arguments(arguments: Arguments, n_rows: int) -> Arguments:
    """Use no more workers than the rows bear, and centre the RBMs that SGD would saturate."""
    if not _needs_help(arguments):
        return arguments
    parallel, workers = arguments.parallelism
    if not (isinstance(parallel, Token) and parallel.period):
        workers = min(workers, max(2, n_rows // LEAST_ROWS_EACH))
    if arguments.centered is None and any(
        each.optimizer == "sgd" for each in arguments.pretraining
    ):
        arguments = replace(arguments, centered=True)
    return replace(arguments, parallelism=arguments.parallelism._replace(n_jobs=workers))


def adapt_rule(rule: Rule, arguments: Arguments) -> Rule:
    """Let the workers catch up: Adam with no momentum, on batches that fit in a turn."""
    if not _needs_help(arguments):
        return rule
    largest = max(LEAST_BATCH, rows_in_a_turn(arguments.parallelism.n_jobs))

    def adapted(batch_size: int | None) -> Defaults:
        usual = rule(None)
        smaller = rule(batch_size or min(usual.batch_size, largest))
        n_epochs = max(usual.n_epochs, smaller.n_epochs)
        return smaller._replace(optimizer="adam", momentum=0.0, n_epochs=n_epochs)

    return adapted
