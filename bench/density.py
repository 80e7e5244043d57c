"""Likelihoods and samples with nothing set: on public sets, on known mixtures, and their checks."""

import itertools
import warnings
from typing import Any

import joblib
import numpy as np
from common import Row, load_binarised_mnist, load_density, remembered, report, run_parts, seconds
from scipy.special import logsumexp, softmax
from sklearn.neural_network import BernoulliRBM

import dbn

SETS = ("nltcs", "plants", "baudio", "accidents", "pumsb_star", "mushrooms")


def likelihoods(model: Any, X_test: np.ndarray, **scoring: int) -> Row:
    """Return the test log-likelihood by forward and by reverse annealing."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", dbn.UnreliableEstimateWarning)
        log_z = model.log_partition(reverse_from=X_test)
        forward = model.score_samples(X_test, **scoring).mean()
    forward += model._network.log_partition["estimate"]["value"] - log_z.value
    reverse = forward + log_z.value - (log_z.reverse or log_z.value)
    return {
        "forward": f"{forward:.2f}",
        "reverse": f"{reverse:.2f}",
        "warned": "yes" if caught else "",
    }


def _tuned_scikit_learn(X: np.ndarray, X_valid: np.ndarray) -> Any:
    """Return its best RBM on the validation rows, as one of ours, since it has no likelihood."""

    def fitted(size: int, rate: float) -> tuple[float, Any]:
        peer = BernoulliRBM(
            size, learning_rate=rate, batch_size=32, n_iter=300_000 // len(X), random_state=0
        ).fit(X)
        model = dbn.RBM(size, n_epochs=0, random_state=0, n_jobs=1).fit(X)
        for name in ("components_", "intercept_hidden_", "intercept_visible_"):
            setattr(model, name, getattr(peer, name))
        with warnings.catch_warnings(action="ignore"):
            log_z = model.log_partition(n_steps=1000, reverse_from=X_valid)
        return -model.free_energy(X_valid).mean() - max(
            log_z.value, log_z.reverse or -np.inf
        ), model

    grid = itertools.product((64, 256), (0.02, 0.1))
    return max(
        joblib.Parallel(-1)(joblib.delayed(fitted)(*point) for point in grid), key=lambda x: x[0]
    )[1]


def _bernoulli_mixture(X: np.ndarray, X_valid: np.ndarray, X_test: np.ndarray) -> float:
    def joint(rows: np.ndarray, means: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return rows @ np.log(means / (1 - means)).T + np.log1p(-means).sum(axis=1) + np.log(shares)

    found, rng, X = [], np.random.default_rng(0), X.astype(float)
    for count in (10, 30, 100):
        means, shares = 0.25 + 0.5 * X[rng.choice(len(X), count)], np.full(count, 1 / count)
        for _ in range(30):
            memberships = softmax(joint(X, means, shares), axis=1)
            sizes = memberships.sum(axis=0) + 0.2
            means, shares = (memberships.T @ X + 0.1) / sizes[:, None], sizes / sizes.sum()
        found.append(
            [logsumexp(joint(rows, means, shares), axis=1).mean() for rows in (X_valid, X_test)]
        )
    return max(found)[1]


@remembered
def _peers(name: str) -> Row:
    X, X_valid, X_test = load_density(name)
    found = likelihoods(_tuned_scikit_learn(X, X_valid), X_test)
    return {
        "tuned `BernoulliRBM`": f"{found['forward']} / {found['reverse']}",
        "mixture of Bernoullis": f"{_bernoulli_mixture(X, X_valid, X_test):.2f}",
    }


def small() -> None:
    """Fit 1,500 rows of each set: with nothing set, and with the best weight decay of a grid."""
    rows = []
    for name in SETS:
        X, X_valid, X_test = load_density(name)
        X = np.random.default_rng(0).permutation(X)[:1500]
        default = dbn.RBM(random_state=0).fit(X)
        grid = [dbn.RBM(weight_decay=decay, random_state=0).fit(X) for decay in (1e-3, 4e-3, 16e-3)]
        with warnings.catch_warnings(action="ignore"):
            best = max(grid, key=lambda model: model.score(X_valid))
            scores = default.score(X), default.score(X_test), best.score(X_test)
        row = dict(
            zip(("own rows", "test", "best of the grid"), map("{:.2f}".format, scores), strict=True)
        )
        rows.append({"set": name} | row)
        print(rows[-1], default.config_["weight_decay"], best.weight_decay, flush=True)
    report("density-small", rows, timed=False)


def sets() -> None:
    """Test log-likelihoods on the public sets."""
    rows = []
    for name in SETS:
        (X, _, X_test), model = load_density(name), dbn.RBM(random_state=0)
        took = seconds(lambda model=model, X=X: model.fit(X))
        own = {"set": name, **likelihoods(model, X_test), "seconds": f"{took:.0f}"}
        rows.append(own | _peers(name))
    report("density", rows)


def mnist() -> None:
    """RBMs and DBNs with nothing set, and a DBN whose settings were chosen on validation rows."""
    (X, _, X_test, _), rows = load_binarised_mnist(), []
    tuned = dbn.DBN((500, 500), pretrain_epochs=(30, 10), n_epochs=90, learning_rate=0.003)
    for name, model, scoring in [
        ("`RBM(500)`", dbn.RBM(500), {}),
        ("`RBM(200)`", dbn.RBM(200), {}),
        ("`DBN((200, 500))`", dbn.DBN((200, 500)), {}),
        ("tuned DBN, scored with 500 draws", tuned, {"n_draws": 500}),
    ]:
        took = seconds(lambda m=model: m.set_params(random_state=0).fit(X))
        rows.append(
            {"model": name, **likelihoods(model, X_test, **scoring), "seconds": f"{took:.0f}"}
        )
    report("density-mnist", rows)


def zeros_and_ones() -> None:
    """Compare the share of ones in the data and in samples, for a model of these two digits."""
    X, y, _, _ = load_binarised_mnist()
    zero, one = (X[y == digit].mean(axis=0) for digit in (0, 1))
    drawn = dbn.RBM(random_state=0).fit(X[y < 2]).sample(1000)
    row = {
        name: f"{np.mean((part - (zero + one) / 2) @ (one - zero) > 0):.2f}"
        for name, part in {"ones in the data": X[y < 2], "in the samples": drawn}.items()
    }
    report("zeros-and-ones", [row], timed=False)


def _mixture(kind: str, n_modes: int, n_columns: int, rng: np.random.Generator) -> tuple[Any, ...]:
    """Return a way to draw rows, each mode's log-joint of rows, and the modes' shares."""
    shares = 0.05 + (1 - 0.05 * n_modes) * rng.dirichlet(np.ones(n_modes))
    n_values = 4 if kind == "categorical" else 2
    centres = rng.normal(0, 2, (n_modes, n_columns))
    is_usual = np.eye(n_values)[rng.integers(n_values, size=(n_modes, n_columns))]
    log_probabilities = np.log(np.where(is_usual, 0.95, 0.05 / (n_values - 1)))

    def draw(count: int) -> np.ndarray:
        modes = rng.choice(n_modes, count, p=shares)
        if kind == "gaussian":
            return centres[modes] + rng.normal(size=(count, n_columns))
        values = (log_probabilities[modes] + rng.gumbel(size=(count, n_columns, n_values))).argmax(
            axis=2
        )
        return 2 * values - 1 if kind == "spin" else values

    def log_joint(rows: np.ndarray) -> np.ndarray:
        if kind == "gaussian":
            return np.log(shares) - (((rows[:, None] - centres) ** 2 + np.log(2 * np.pi)) / 2).sum(
                axis=2
            )
        chosen = np.eye(n_values)[rows.clip(0).astype(int)]
        return np.log(shares) + np.einsum("rcv,mcv->rm", chosen, log_probabilities)

    return draw, log_joint, shares


def _on_mixture(kind: str, n_modes: int, n_columns: int) -> Row:
    draw, log_joint, shares = _mixture(kind, n_modes, n_columns, np.random.default_rng(n_columns))
    X, X_test = draw(5000), draw(5000)
    visible = "categorical" if kind == "categorical" else "auto"
    model = dbn.RBM(visible=visible, random_state=0, n_jobs=1).fit(X)
    truth, figures = logsumexp(log_joint(X_test), axis=1).mean(), likelihoods(model, X_test)
    drawn = np.bincount(log_joint(model.sample(2000)).argmax(axis=1), minlength=n_modes) / 2000
    gaps = {name: f"{float(figures[name]) - truth:+.2f}" for name in ("forward", "reverse")}
    largest = {"largest error in a share": f"{np.abs(drawn - shares).max():.3f}"}
    return {"units": kind, "modes": n_modes, "columns": n_columns} | gaps | largest


def mixtures() -> None:
    """Mixtures of independent units, whose true likelihood is known."""
    cases = itertools.product(
        ["binary", "spin", "categorical", "gaussian"], [(2, 20), (8, 30), (5, 80), (8, 200)]
    )
    rows = joblib.Parallel(-1)(joblib.delayed(_on_mixture)(kind, *shape) for kind, shape in cases)
    report("mixtures", rows, timed=False)


def _check_small_model(seed: int) -> tuple[bool, bool, float, bool]:
    """Return whether AIS was right, whether it warned, the shares' true error, and the verdict."""
    rng = np.random.default_rng(seed)
    n_modes, n_hidden = rng.integers(1, 6), rng.integers(1, 15)
    draw, log_joint, shares = _mixture("binary", n_modes, rng.choice([20, 40, 80]), rng)
    training = [
        {},
        {"n_epochs": 300},
        {"sampler": "cd"},
        {"sampler": "cd", "learning_rate": 1.0, "weight_decay": 0},
        {"sampler": "cd", "gibbs_steps": 10, "n_epochs": 20},
        {"sampler": "pcd", "centered": False, "learning_rate": 0.5, "n_epochs": 30},
    ][seed % 6]
    with warnings.catch_warnings(action="ignore"):
        model = dbn.RBM(n_hidden, random_state=seed, n_jobs=1, **training).fit(X := draw(1000))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimate = model.log_partition("ais")
    error = abs(estimate.value - model.log_partition("exact").value)
    hidden = np.array(list(itertools.product([0, 1], repeat=n_hidden)))
    inputs = hidden @ model.components_ + model.intercept_visible_
    probabilities = softmax(hidden @ model.intercept_hidden_ + np.logaddexp(0, inputs).sum(axis=1))
    means = np.exp(-np.logaddexp(0, -inputs[rng.choice(len(hidden), 20_000, p=probabilities)]))
    modes = log_joint(rng.random(means.shape) < means).argmax(axis=1)
    off = np.abs(np.bincount(modes, minlength=n_modes) / len(modes) - shares).max()
    truth = logsumexp(log_joint(X), axis=1).mean()
    # A model is sound if its shares are right and its likelihood near the truth.
    off = off if off > 0.05 or model.score(X) > truth - 1 else np.nan
    return error < 3 * estimate.stderr + 0.05, bool(caught), off, model.diagnose(X).ok


def checks() -> None:
    """Hold AIS and diagnose to exact sums, on small models trained well and badly."""
    results = joblib.Parallel(-1)(joblib.delayed(_check_small_model)(seed) for seed in range(204))
    is_right, warned, off, is_ok = np.transpose(results)
    counts = {
        "AIS within three standard errors and 0.05 nats": is_right,
        "AIS further off, and silent": (1 - is_right) * (1 - warned),
        "AIS warned": warned,
        "flagged, of those with a share off by 0.2": 1 - is_ok[off >= 0.2],
        "flagged, of the sound ones": 1 - is_ok[off <= 0.05],
    }
    rows = [
        {"models": name, "count": f"{sum(each):.0f} of {len(each)}"}
        for name, each in counts.items()
    ]
    report("checks", rows, results, timed=False)


if __name__ == "__main__":
    run_parts(sets, small, mnist, zeros_and_ones, mixtures, checks)
