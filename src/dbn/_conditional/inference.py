"""What a conditional RBM says of some contexts. Each has a partition function of its own."""

import numpy as np

from dbn._backend import ConditionalAnneal, Data, Stage, evaluate
from dbn._rbm import warn_of
from dbn._training import Network
from dbn._types import Jobs, Pair

LAYERS = ("hidden0", "context_to_visible", "context_to_hidden")
RUNS, STEPS, GOOD_STDERR, MAX_STDERR = 32, (50, 200, 800), 0.15, 0.5


def annealing(n_steps: int, n_runs: int) -> Stage[str]:
    """Raise the weights from zero. A single run is a sample, and spends its second half at 1."""
    betas = np.linspace(0, 1 + (n_runs == 1), n_steps + 1)[1:].clip(max=1)
    connections = ["flips" if n_runs == 1 else "dense", "dense", "dense"]
    return Stage(ConditionalAnneal(betas, n_runs), LAYERS, connections=connections)


def infer(network: Network, contexts: Data, key: int, n_jobs: Jobs) -> Pair:
    """Return the visible units' means, and the log-likelihood of any targets.

    Rows are annealed again more slowly for as long as their runs disagree.
    """
    rows = np.arange(contexts.n_rows)
    results, scores = np.empty((len(rows), network.top.n_visible + 1)), np.empty(len(rows))
    for n_steps in STEPS:
        stages = network.bind([annealing(n_steps, RUNS)])
        results[rows], scores[rows] = evaluate(contexts, stages, n_jobs, key, rows)
        if not len(rows := rows[results[rows, -1] > GOOD_STDERR]):
            break
    n_unsure = np.sum(~(results[:, -1] < MAX_STDERR))
    if n_unsure > 0.02 * len(scores):
        warn_of(f"in {n_unsure} of the rows, few annealing runs carry any weight")
    return results[:, :-1], scores
