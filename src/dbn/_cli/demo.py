"""dbn demo."""

import time
from argparse import Namespace

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import dbn
from dbn._cli.output import progress, report

# Chosen on the last 10,000 training images. bench/mnist.py measures it.
MNIST_RECIPE = {
    "hidden_layer_sizes": (500, 500, 1000),
    "pretrain": dbn.Pretraining(batch_size=100),
    "pretrain_epochs": 4,
    "n_epochs": 12,
    "batch_size": 200,
    "learning_rate": 0.003,
    "input_dropout": 0.2,
    "label_smoothing": 0.1,
}


def demo(options: Namespace) -> None:
    """Pretrain and fine-tune a deep belief network on digits, and print its test error."""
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
