"""Learn a ring of Ising spins, and compare the correlations with the exact ones."""

import sys

import numpy as np
from matplotlib import pyplot
from scipy.special import softmax

import dbn

n_spins, coupling = 10 if "--small" in sys.argv else 16, 0.6
states = 1 - 2 * (np.arange(2**n_spins)[:, None] >> np.arange(n_spins) & 1)
chances = softmax(coupling * (states * np.roll(states, 1, axis=1)).sum(axis=1))
X = np.random.default_rng(0).choice(states, 20_000, p=chances)

model = dbn.RBM(2 * n_spins, hidden="spin", gibbs_steps=5, random_state=0).fit(X)
drawn = model.sample(5000, n_steps=200)
divergence = chances @ (np.log(chances) - model.score_samples(states))
print(f"units: {model.visible_}; divergence from the true distribution: {divergence:.3f} nats")

distances = range(n_spins // 2 + 1)
exact = [chances @ (states[:, 0] * states[:, d]) for d in distances]
learned = [np.mean(drawn * np.roll(drawn, d, axis=1)) for d in distances]
figure, ax = pyplot.subplots(figsize=(4.5, 3), layout="constrained")
ax.plot(distances, exact, label="exact")
ax.plot(distances, learned, "o", label="RBM samples")
ax.set(xlabel="distance", ylabel="spin correlation")
ax.legend()
figure.savefig("ising.png", dpi=90)
