"""With nothing set and raw columns, beside StandardScaler and scikit-learn's MLP."""

import warnings

import numpy as np
from common import median, report, run_parts, seconds
from scipy.stats import sem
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


if __name__ == "__main__":
    run_parts(tables)
