"""What unlabelled rows are worth, with nothing set: on MNIST and on raw tables."""

import functools

import numpy as np
import tables as raw
from common import each_remembered, mean, median, report, run_parts, seconds
from scipy.stats import gmean

import dbn

DRAWS, TABLE_LABELS = range(3), 200


def mnist() -> None:
    """Train on some random labels and the other rows unlabelled."""
    (X, y, X_test, y_test), rows = dbn.datasets.load_mnist(), []
    for n_labels in (1000, 100):
        errors, alone, times = [], [], []
        for seed in DRAWS:
            labelled, rest = np.split(np.random.default_rng(seed).permutation(len(X)), [n_labels])
            model = dbn.DBNClassifier(random_state=seed)
            fit = functools.partial(model.fit, X[labelled], y[labelled])
            alone.append(100 - 100 * fit().score(X_test, y_test))
            times.append(seconds(functools.partial(fit, X_unlabeled=X[rest])))
            errors.append(100 - 100 * model.score(X_test, y_test))
        rows.append(
            {
                "labels": n_labels,
                "test error from them alone, %": mean(alone),
                "with the unlabelled rows, %": mean(errors),
                "seconds": median(times, 0),
            }
        )
    report("few-labels", rows)


def _table_loss(name: str, seed: int, with_unlabelled: bool) -> float:
    (X, X_test, y, y_test), is_class = raw.split(name, seed), raw.TABLES[name][2]
    model = raw.new_model("dbn", X, is_class, seed).set_params(n_jobs=1)
    rest = X[TABLE_LABELS:] if with_unlabelled else None
    model.fit(X[:TABLE_LABELS], y[:TABLE_LABELS], X_unlabeled=rest)
    if is_class:  # a class that no label showed has no loss
        X_test, y_test = (part[y_test.isin(model.classes_)] for part in (X_test, y_test))
    return raw.loss_of(model, X_test, y_test, is_class)


def tables() -> None:
    """Divide the loss with the unlabelled rows by that without them."""
    trials = [(n, seed, use) for n in raw.TABLES for seed in raw.SEEDS for use in (True, False)]
    losses = np.reshape(each_remembered(_table_loss, trials), (len(raw.TABLES), -1, 2))
    ratios = dict(zip(raw.TABLES, np.divide(*losses.mean(axis=1).T), strict=True))
    best, worst = min(ratios, key=ratios.get), max(ratios, key=ratios.get)
    row = {
        "geometric mean": f"{gmean(list(ratios.values())):.3f}",
        "tables that gain": f"{sum(ratio < 1 for ratio in ratios.values())} of {len(ratios)}",
        "best": f"{ratios[best]:.3f} ({best})",
        "worst": f"{ratios[worst]:.3f} ({worst})",
    }
    report("few-labels-tables", [row], losses, timed=False)


if __name__ == "__main__":
    run_parts(mnist, tables)
