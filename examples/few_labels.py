"""See what pretraining alone is worth when labels are few. --small uses 8x8 digits."""

import sys

from matplotlib import pyplot
from sklearn.datasets import load_digits

import dbn

if "--small" in sys.argv:
    X, y = load_digits(return_X_y=True)
    X, y, X_test, y_test, counts = X[:1300], y[:1300], X[1300:], y[1300:], [30, 100]
else:
    X, y, X_test, y_test = dbn.datasets.load_mnist()
    counts = [100, 300, 1000]

figure, ax = pyplot.subplots(figsize=(4.5, 3), layout="constrained")
for pretrain in ("rbm", None):
    model = dbn.DBNClassifier(pretrain=pretrain, consistency=0, random_state=0)
    errors = [1 - model.fit(X[:n], y[:n], X_unlabeled=X[n:]).score(X_test, y_test) for n in counts]
    ax.plot(counts, errors, "o-", label=f"pretrain={pretrain!r}")
ax.set(xlabel="labels", ylabel="test error", ylim=(0, None))
ax.legend()
figure.savefig("few_labels.png", dpi=90)
