"""Small tables of many kinds, on which the default settings are judged."""

import numpy as np
from sklearn import datasets

import dbn

Problem = tuple[np.ndarray, np.ndarray, bool]  # X, y, and whether y is a class


def _synthetic(rng: np.random.Generator, n_rows: int) -> dict[str, Problem]:
    """Return tables whose columns are skewed, heavy-tailed, of unlike scales or many."""
    latent, noise = rng.normal(size=(n_rows, 8)), rng.normal(size=n_rows)
    skewed = np.exp(1.5 * latent) * 10.0 ** np.arange(-3, 5)
    heavy = rng.standard_t(2, size=(n_rows, 8))
    curved = latent[:, 0] * latent[:, 1] + np.sin(2 * latent[:, 2]) + latent[:, 3]
    linear = heavy[:, :4].sum(axis=1)
    seed = int(rng.integers(2**31))
    overlapping = datasets.make_classification(
        n_rows, 20, n_informative=6, n_classes=3, flip_y=0.1, random_state=seed
    )
    levels, effects = rng.integers(8, size=(n_rows, 20)), rng.normal(size=(20, 8))
    one_hot, summed = np.eye(8)[levels].reshape(n_rows, -1), effects[np.arange(20), levels].sum(1)
    wide = rng.normal(size=(n_rows, 300))
    return {
        "skewed, class": (skewed, curved + 0.3 * noise > 0, True),
        "skewed, real": (skewed, curved + 0.3 * noise, False),
        "heavy tails, class": (heavy, linear + 0.5 * noise > 0, True),
        "heavy tails, real": (heavy, linear + 0.5 * noise, False),
        "noisy classes": (*overlapping, True),
        "Friedman 1": (*datasets.make_friedman1(n_rows, noise=1, random_state=seed), False),
        "160 one-hot columns": (one_hot, summed + noise > np.median(summed), True),
        "300 columns": (wide, wide[:, :10].sum(axis=1) + wide[:, 0] * wide[:, 1] + noise, False),
    }


def problems(seed: int) -> dict[str, Problem]:
    """Return every table. `seed` draws the synthetic ones."""
    letters, names, _, _ = dbn.datasets.load_letter()
    found: dict[str, Problem] = {
        "Letter": (letters, names, True),
        "Abalone": (*dbn.datasets.load_abalone(), False),
        "digits": (*datasets.load_digits(return_X_y=True), True),
        "iris": (*datasets.load_iris(return_X_y=True), True),
        "wine": (*datasets.load_wine(return_X_y=True), True),
        "breast cancer": (*datasets.load_breast_cancer(return_X_y=True), True),
        "diabetes": (*datasets.load_diabetes(return_X_y=True, scaled=False), False),
        "linnerud": (*datasets.load_linnerud(return_X_y=True), False),
    }
    rng = np.random.default_rng(seed)
    for n_rows in (150, 4000):
        found |= {f"{name}, {n_rows} rows": p for name, p in _synthetic(rng, n_rows).items()}
    return found
