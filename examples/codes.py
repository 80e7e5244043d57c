"""Squeeze digits through a code of two numbers, and watch the training."""

from matplotlib import pyplot
from sklearn.datasets import load_digits

import dbn

X, y = load_digits(return_X_y=True)
model = dbn.DeepAutoencoder((128, 64, 2), n_epochs=100, random_state=0).fit(X)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
dbn.plot.embedding(model, X, y, ax=left)
dbn.plot.history(model, ax=right)
figure.savefig("codes.png", dpi=90)
