"""Fill in digits with half their pixels missing. --small uses 8x8 digits."""

import sys

import numpy as np
from sklearn.datasets import load_digits

import dbn

X = load_digits().data if "--small" in sys.argv else dbn.datasets.load_mnist()[0]
model = dbn.RBM(n_epochs=10, random_state=0).fit(X[12:])

truth = X[:12].astype(float)
gappy = np.where(np.random.default_rng(0).random(truth.shape) < 0.5, np.nan, truth)
ax = dbn.plot.samples(np.vstack([gappy, model.impute(gappy), truth]), n_columns=12)
ax.set_title("Seen, filled in, and true")
ax.figure.set_size_inches(7, 2.1)
ax.figure.savefig("imputation.png", dpi=90)
