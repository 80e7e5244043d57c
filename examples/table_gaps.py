"""Hide a fifth of a table's cells, fill them in, and put intervals on them."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_wine

import dbn

table = load_wine(as_frame=True).data
gappy = table.mask(np.random.default_rng(0).random(table.shape) < 0.2)

imputer = dbn.RBMImputer(random_state=0).fit(gappy)
hidden = gappy["flavanoids"].isna()
truth, filled = table["flavanoids"][hidden], imputer.transform(gappy)["flavanoids"][hidden]
draws = [each["flavanoids"] for each in imputer.sample(gappy[hidden], 40)]
low, high = np.quantile(draws, [0.05, 0.95], axis=0)
print(f"{truth.between(low, high).mean():.0%} of the 90% intervals hold the true value")

figure, ax = pyplot.subplots(figsize=(4.5, 3), layout="constrained")
ax.vlines(truth, low, high, alpha=0.4)
ax.scatter(truth, filled, 12)
ax.axline((1, 1), slope=1, color="grey", linewidth=0.5)
ax.set(xlabel="true flavanoids", ylabel="filled in, with 90% interval")
figure.savefig("table_gaps.png", dpi=90)
