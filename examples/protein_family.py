"""From an alignment to contacts, features and new sequences.

python protein_family.py kunitz.fasta.gz [contacts.csv]
"""

import sys

import numpy as np
import pandas as pd
from matplotlib import pyplot

import dbn

alignment, *contacts = (word for word in sys.argv[1:] if word != "--small")
X = dbn.datasets.read_alignment(alignment)
model = dbn.RBM(hidden="drelu", penalty=dbn.Penalty(l1_squared=0.23), random_state=0)
if "--small" in sys.argv:
    model.set_params(n_components=16, n_epochs=1)
model.fit(X, sample_weight=dbn.datasets.sequence_weights(X))

for sequence in model.sample(5, n_steps=200).to_numpy():
    print("".join(sequence))
effects = model.score_mutations(X[:1])[0]
site, letter = np.unravel_index(effects.argmax(), effects.shape)
print(f"The first sequence gains most from {model.categories_[site][letter]} at site {site}.")

figure, axes = pyplot.subplot_mosaic(
    "ma;mb;mc", figsize=(11, 4), width_ratios=(1, 2), layout="constrained"
)
dbn.plot.contact_map(model, contacts=pd.read_csv(contacts[0]) if contacts else None, ax=axes["m"])
strongest = np.argsort(-(model.weights_**2).sum(axis=(1, 2)))
for name, unit in zip("abc", strongest, strict=False):
    dbn.plot.logo(model, unit, ax=axes[name])
figure.savefig("protein_family.png", dpi=90)
