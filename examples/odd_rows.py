"""Spoil a few cells of a table, and find them again without a clean copy to learn from."""

from matplotlib import pyplot
from sklearn.datasets import load_wine

import dbn

table = load_wine(as_frame=True).data
table.loc[20, "proline"] *= 10  # a slipped digit
table.loc[100, "alcohol"] /= 2
table.loc[150, "flavanoids"] = 3.5  # usual for a wine, but not for this kind

detector = dbn.RBMOutlierDetector(random_state=0).fit(table)
oddest = table.iloc[detector.score_samples(table).argsort()[:8]]
nats = detector.explain(oddest)
print(nats.idxmax(axis=1))

figure, ax = pyplot.subplots(figsize=(5, 3.2), layout="constrained")
figure.colorbar(ax.imshow(nats.T, cmap="Reds", vmax=20, aspect="auto"), label="nats")
ax.set_xticks(range(len(nats)), nats.index)
ax.set_yticks(range(nats.shape[1]), nats.columns, fontsize="small")
ax.set_xlabel("the oddest rows")
figure.savefig("odd_rows.png", dpi=90)
