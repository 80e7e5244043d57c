"""Train on the digits 0 to 8, and find the nines by their likelihood."""

from matplotlib import pyplot
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import dbn

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X > 7, y, random_state=0)

model = dbn.RBM(64, random_state=0).fit(X[y != 9])
surprise, is_new = model.free_energy(X_test), y_test == 9  # log Z would only shift it
print(f"area under the ROC curve: {roc_auc_score(is_new, surprise):.2f}")

figure, ax = pyplot.subplots(figsize=(4.5, 3), layout="constrained")
ax.hist([surprise[~is_new], surprise[is_new]], 15, density=True, label=["0 to 8", "9"])
ax.set(xlabel="free energy", yticks=[])
ax.legend()
figure.savefig("anomalies.png", dpi=90)
