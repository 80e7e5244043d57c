"""dbn demo."""

import tempfile
import time
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import dbn
from dbn._types import Array, Tree, Untyped

from .output import progress, report

# Chosen on the last 10,000 training images. bench/mnist.py measures it.
MNIST_RECIPE = {
    "hidden_layer_sizes": (1000, 500),
    "hidden": "relu",
    "pretrain": dbn.Pretraining(batch_size=100),
    "consistency": 0.22,
    "n_epochs": 40,
    "batch_size": 200,
    "learning_rate": 0.002,
    "input_dropout": 0,
    "label_smoothing": 0,
    "precision": "int8",
}
# Chosen by cross-validation on the training images. Sigmoid units make each layer a binary RBM,
# and a wider first layer would have units to spare, which pretraining leaves unused.
DIGITS_RECIPE = {"hidden_layer_sizes": (48, 64), "hidden": "bernoulli"}
SHADES = np.array(list(" .:*#"))


def _drawn_digits(X: Array, y: Array, **settings: Untyped) -> Array:
    """Draw each digit from a DBN of black and white images, as its pixels' probabilities."""
    model = dbn.DBN((64, 256), conditional=True, pretrain_epochs=100, **settings).fit(X >= 8, y)
    return np.asarray(model.reconstruct(model.sample(y=range(10))))


def _show(digits: Array) -> None:
    shades = SHADES[np.digitize(digits, [0.2, 0.4, 0.6, 0.8])].reshape(-1, 8, 8)
    print("digits that a DBN draws:")
    for rows in shades.swapaxes(0, 1):
        print(*map("".join, rows))
    if find_spec("matplotlib"):
        picture = Path(tempfile.mkdtemp(prefix="dbn-"), "digits.png")
        axes: Untyped = dbn.plot.samples(digits, n_columns=10)
        axes.figure.savefig(picture, bbox_inches="tight")
        print(f"picture: {picture}")


def demo(options: Namespace) -> None:
    """Pretrain a stack of RBMs on digits, fine-tune it, and draw new digits."""
    is_mnist = options.data_set == "mnist"
    if is_mnist:
        X, y, X_test, y_test = dbn.datasets.load_mnist()
    else:
        X, y = load_digits(return_X_y=True)
        X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    settings: Tree = {
        "random_state": options.seed,
        "n_jobs": options.jobs,
        "verbose": not options.quiet,
    }
    model = dbn.DBNClassifier(**settings).set_params(**MNIST_RECIPE if is_mnist else DIGITS_RECIPE)
    progress(options, f"Training on {len(X)} images of {X.shape[1]} pixels.")
    started = time.perf_counter()
    model.fit(X, y)
    result = {
        "network": "-".join(map(str, [X.shape[1], *map(len, model.intercepts_)])),
        "seconds": time.perf_counter() - started,
        "test images": len(X_test),
        "test error": 1 - model.score(X_test, y_test),
    }
    if not is_mnist:
        plain = model.set_params(pretrain=None).fit(X, y)
        result["test error without pretraining"] = 1 - plain.score(X_test, y_test)
    report(options, result)
    if not (is_mnist or options.json):
        _show(_drawn_digits(X, y, **settings))
