"""With nothing set and raw columns, beside StandardScaler and scikit-learn's MLP."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from common import Row, median, report, run_parts, seconds
from scipy.stats import gmean, sem
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_tables import Problem, problems

import dbn

SEEDS = range(100, 120)  # the defaults were chosen on other draws and splits


def _trial(problem: Problem, seed: int) -> list[list[float]]:
    """Return our loss and seconds, then the peer's."""
    X, y, is_class = problem
    X, X_test, y, y_test = train_test_split(
        X, y, stratify=y if is_class else None, random_state=seed
    )
    own = (dbn.DBNClassifier if is_class else dbn.DBNRegressor)(random_state=seed)
    mlp = (MLPClassifier if is_class else MLPRegressor)(random_state=seed)
    results = []
    for model in (own, make_pipeline(StandardScaler(), mlp)):
        took = seconds(lambda model=model: model.fit(X, y))
        results.append([100 * (1 - model.score(X_test, y_test)), took])
    return results


def tables() -> None:
    """Compare on every table."""
    warnings.simplefilter("ignore")
    drawn, rows = [problems(seed) for seed in SEEDS], []
    for name in drawn[0]:
        trials = [_trial(found[name], seed) for found, seed in zip(drawn, SEEDS, strict=True)]
        (loss, peer_loss), (took, peer_took) = np.transpose(trials)
        rows.append(
            {
                "table": name,
                "measure, %": "error" if drawn[0][name][2] else "1 - R²",
                "dbn": f"{loss.mean():.2f}",
                "MLP": f"{peer_loss.mean():.2f}",
                "difference": f"{np.mean(loss - peer_loss):+.2f} ± {sem(loss - peer_loss):.2f}",
                "time / MLP's": median(took / peer_took, 2),
            }
        )
    report("defaults", rows)


def _reread(config: Row, **instead: str) -> Row:
    readings = np.atleast_1d(config["visible"]).tolist()
    changed = [instead.get(name.replace("+", "_").replace("-", "_"), name) for name in readings]
    return {"visible": changed if len(changed) > 1 else changed[0]}


# Each gives the arguments that switch one rule off, from what the rules chose.
WITHOUT: dict[str, Callable[[Row, int], Row]] = {
    "the linear blend": lambda config, n_rows: {"linear_share": 0},
    "fewer epochs under a blend": lambda config, n_rows: {
        "n_epochs": round(config["n_epochs"] / (1 - 0.75 * config["linear_share"]))
    },
    "weight decay": lambda config, n_rows: {"weight_decay": 0},
    "decay that follows the noise": lambda config, n_rows: {
        "weight_decay": 0.1 * getattr(config["weight_decay"], "strength", 0)
    },
    "pretraining": lambda config, n_rows: {"pretrain": None},
    "compressed units": lambda config, n_rows: _reread(
        config, compressed="gaussian", gaussian_compressed="gaussian"
    ),
    "the trial of tails": lambda config, n_rows: _reread(config, compressed="gaussian+compressed"),
    "wider layers for more rows": lambda config, n_rows: {"hidden_layer_sizes": (128, 128)},
}


def _ablation(problem: Problem, seed: int) -> list[list[float]]:
    """Return the loss and seconds with nothing set, and then without each rule."""
    X, y, is_class = problem
    X, X_test, y, y_test = train_test_split(
        X, y, stratify=y if is_class else None, random_state=seed
    )
    kind = dbn.DBNClassifier if is_class else dbn.DBNRegressor

    def measure(model: Any) -> list[float]:
        took = seconds(lambda: model.fit(X, y))
        return [1 - model.score(X_test, y_test), took]

    results = [measure(default := kind(random_state=seed))]
    for without in WITHOUT.values():
        changes = without(default.config_, len(X))
        is_same = all(np.array_equal(default.config_[name], changes[name]) for name in changes)
        results.append(results[0] if is_same else measure(kind(random_state=seed, **changes)))
    return results


def rules() -> None:
    """Switch each rule off in turn, on other splits and draws than `tables` reports."""
    warnings.simplefilter("ignore")
    drawn = {seed: problems(seed) for seed in range(8)}
    names = list(drawn[0])
    means = np.mean(
        [[_ablation(found[n], seed) for n in names] for seed, found in drawn.items()], 0
    )
    losses, times = (means[:, 1:] / means[:, :1]).T  # each (n_rules, n_tables)
    rows = [
        {
            "without": rule,
            "loss, geometric mean": f"{gmean(loss):.3f}",
            "worst table": f"{loss.max():.2f} ({names[loss.argmax()]})",
            "best": f"{loss.min():.2f}",
            "time": f"{gmean(took):.2f}",
            "slowest": f"{took.max():.2f}",
        }
        for rule, loss, took in zip(WITHOUT, losses, times, strict=True)
    ]
    report("rules", rows)


if __name__ == "__main__":
    run_parts(tables, rules)
