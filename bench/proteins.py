"""The Kunitz domain: samples, contacts and sparse features from one fit, and speed beside rbms."""

import functools
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from common import CORES, interleave, median, report, run_parts, seconds

import dbn

FOLDER = Path(os.environ["DBN_DATA"], "proteins")
X = dbn.datasets.read_alignment(FOLDER / "kunitz.fasta.gz")
N_SITES, N_LETTERS = X.shape[1], 21
HIDDEN, BATCH, STEPS = 100, 1000, 10


def _codes(sequences: pd.DataFrame) -> np.ndarray:
    return np.transpose([X[site].cat.categories.get_indexer(sequences[site]) for site in X])


def _correlations(sequences: pd.DataFrame, weights: np.ndarray | None = None) -> np.ndarray:
    one_hot = np.eye(N_LETTERS)[_codes(sequences)].reshape(len(sequences), -1)
    sites = np.arange(one_hot.shape[1]) // N_LETTERS
    return np.cov(one_hot.T, aweights=weights)[sites[:, None] < sites]


def kunitz() -> None:
    """Fit once, with only the unit type and the penalty set."""
    weights = dbn.datasets.sequence_weights(X)
    model = dbn.RBM(hidden="drelu", penalty=dbn.Penalty(l1_squared=0.23), random_state=0)
    took = seconds(lambda: model.fit(X, sample_weight=weights))
    drawn = model.sample(10_000, n_steps=200)
    pearson = np.corrcoef(_correlations(X, weights), _correlations(drawn))[0, 1]
    contacts = {frozenset(pair) for pair in pd.read_csv(FOLDER / "kunitz_contacts.csv").to_numpy()}
    pairs = np.transpose(np.triu_indices(N_SITES, 5))
    top = pairs[np.argsort(-model.couplings()[*pairs.T])[:N_SITES]]
    squares = -np.sort(-(model.weights_**2).sum(axis=2))
    n_sites = (squares.cumsum(axis=1) < 0.9 * squares.sum(axis=1, keepdims=True)).sum(axis=1) + 1
    row = {
        "Pearson of correlations": f"{pearson:.3f}",
        f"contacts among the top {N_SITES} pairs": sum(frozenset(pair) in contacts for pair in top),
        "sites of the median unit": f"{np.median(n_sites):.0f}",
        "seconds": f"{took:.0f}",
    }
    report("kunitz", [row])


def speed() -> None:
    """Centred PCD-10 by SGD on 100 Bernoulli units and 1,000 chains, and sequence weights."""
    import torch
    from rbms.potts_bernoulli.classes import PBRBM
    from rbms.potts_bernoulli.utils import ensure_zero_sum_gauge
    from rbms.training.pcd import fit_batch_pcd

    torch.set_num_threads(CORES)
    rows, n_updates = torch.tensor(_codes(X[: 10 * BATCH]), dtype=torch.int32), 10
    shape = N_SITES, N_LETTERS, HIDDEN
    peer = PBRBM(0.01 * torch.randn(shape), torch.zeros(shape[:2]), torch.zeros(HIDDEN))
    for parameter in peer.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer = torch.optim.SGD(peer.parameters(), lr=0.01, maximize=True)

    def theirs() -> None:
        chains = peer.init_chains(BATCH)
        for batch in rows.split(BATCH):
            optimizer.zero_grad(set_to_none=False)
            chains = fit_batch_pcd((batch, torch.ones(BATCH)), chains, peer, STEPS, beta=1)[0]
            optimizer.step()
            ensure_zero_sum_gauge(peer)

    model = dbn.RBM(
        HIDDEN, n_epochs=1, batch_size=BATCH, gibbs_steps=STEPS, optimizer="sgd", learning_rate=0.01
    )
    times = interleave(
        {
            "dbn": lambda: model.fit(X[: len(rows)]).history_[0]["seconds"],
            "rbms": functools.partial(seconds, theirs),
        },
        rounds=3,
    )
    many = np.random.default_rng(0).integers(N_LETTERS, size=(100_000, 100))
    tracemalloc.start()
    took = seconds(lambda: dbn.datasets.sequence_weights(many))
    row = {
        f"{who}, ms an update": median(1000 * each / n_updates, 0) for who, each in times.items()
    }
    row["speed-up"] = median(times["rbms"] / times["dbn"])
    row["weights of 100,000 x 100"] = (
        f"{took:.0f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
    )
    report("protein-speed", [row])


if __name__ == "__main__":
    run_parts(kunitz, speed)
