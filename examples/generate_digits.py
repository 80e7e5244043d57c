"""Draw each digit on request from a DBN whose top RBM holds the label. --small uses 8x8 digits."""

import sys

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits

import dbn

small = "--small" in sys.argv
X, y = load_digits(return_X_y=True) if small else dbn.datasets.load_mnist()[:2]
X = X.max() / 2 < X

model = dbn.DBN(
    (64, 64) if small else (400, 600),
    conditional=True,
    sampler="pcd",
    centered=True,
    pretrain_epochs=8,
    pretrain_learning_rate=0.05,
    n_epochs=3,  # of up-down
    random_state=0,
).fit(X, y)
drawn = model.sample(y=np.tile(np.arange(10), 6))

figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3), layout="constrained")
dbn.plot.samples(drawn, n_columns=10, ax=left).set_title("Samples, a class in each column")
dbn.plot.filters(model, 60, n_columns=10, ax=right).set_title("First-layer filters")
figure.savefig("generate_digits.png", dpi=90)
