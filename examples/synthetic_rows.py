"""Draw synthetic flowers, of every species and of one."""

from matplotlib import pyplot
from sklearn.datasets import load_iris

import dbn

iris = load_iris(as_frame=True)
table = iris.data.assign(species=iris.target_names[iris.target])

synthesizer = dbn.RBMSynthesizer(random_state=0).fit(table)
tables = {
    "real": table,
    "drawn": synthesizer.sample(150),
    "drawn for versicolor": synthesizer.sample(50, clamp={"species": "versicolor"}),
}
print(tables["drawn"].head())

figure, axes = pyplot.subplots(
    1, 3, figsize=(7, 2.6), sharex=True, sharey=True, layout="constrained"
)
for ax, (title, rows) in zip(axes, tables.items(), strict=True):
    for species in iris.target_names:
        own = rows[rows["species"] == species]
        ax.scatter(own["petal length (cm)"], own["sepal width (cm)"], 8, label=species)
    ax.set(title=title, xlabel="petal length (cm)")
axes[0].set_ylabel("sepal width (cm)")
axes[2].legend(fontsize="small")
figure.savefig("synthetic_rows.png", dpi=90)
