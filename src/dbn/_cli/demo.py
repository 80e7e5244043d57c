"""dbn demo."""

import time
from argparse import Namespace

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import dbn
from dbn._cli.output import progress, report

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


def demo(options: Namespace) -> None:
    """Train a classifier on digits, and print its test error."""
    if options.data_set == "mnist":
        X, y, X_test, y_test = dbn.datasets.load_mnist()
    else:
        X, y = load_digits(return_X_y=True)
        X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    settings = MNIST_RECIPE if options.data_set == "mnist" else {}
    model = dbn.DBNClassifier().set_params(
        **settings, random_state=options.seed, n_jobs=options.jobs, verbose=int(not options.quiet)
    )
    progress(options, f"Training on {len(X)} images of {X.shape[1]} pixels.")
    started = time.perf_counter()
    model.fit(X, y)
    result = {
        "network": "-".join(map(str, [X.shape[1], *map(len, model.intercepts_)])),
        "seconds": time.perf_counter() - started,
        "test images": len(X_test),
        "test error": 1 - model.score(X_test, y_test),
    }
    report(options, result)
