"""Learn the 2-D Ising model at several temperatures, and compare energy and specific heat."""

import sys

import numpy as np
from matplotlib import pyplot

import dbn

is_small = "--small" in sys.argv
side, n_rows, temperatures = (
    (4, 1000, [2, 3]) if is_small else (8, 20_000, [1.6, 2, 2.3, 2.6, 3, 3.5])
)
rng = np.random.default_rng(0)


def bonds(spins: np.ndarray) -> np.ndarray:
    """Sum the products of neighbours on a torus: minus the energy."""
    grids = spins.reshape(-1, side, side)
    return (grids * (np.roll(grids, 1, 1) + np.roll(grids, 1, 2))).sum(axis=(1, 2))


def simulate(temperature: float) -> np.ndarray:
    """Run a heat bath on the two colours of a chessboard in turn."""
    grids = np.ones((n_rows, side, side), np.int8) * rng.choice(np.int8([-1, 1]), (n_rows, 1, 1))
    colours = np.indices((side, side)).sum(axis=0) % 2
    for sweep in range(300):
        field = sum(np.roll(grids, shift, axis) for shift in (1, -1) for axis in (1, 2))
        is_up = rng.logistic(size=grids.shape) < 2 * field / temperature
        grids = np.where(colours == sweep % 2, np.where(is_up, 1, -1), grids).astype(np.int8)
    return grids.reshape(n_rows, -1)


def exact(temperature: float) -> tuple[float, float]:
    """Return the energy and specific heat a spin, from the transfer matrix's log Z."""
    lines = 1 - 2 * (np.arange(2**side)[:, None] >> np.arange(side) & 1)
    within = (lines * np.roll(lines, 1, axis=1)).sum(axis=1)
    couplings, step = lines @ lines.T + (within[:, None] + within) / 2, 1e-4
    low, middle, high = (
        np.log((np.linalg.eigvalsh(np.exp(beta * couplings)) ** side).sum()) / side**2
        for beta in 1 / temperature + np.array([-step, 0, step])
    )
    return (low - high) / (2 * step), (low - 2 * middle + high) / (step * temperature) ** 2


# Two hidden units for each 2 x 2 patch, with no weights outside it.
patch = np.pad(np.ones((2, 2), bool), (0, side - 2))
mask = [np.roll(patch, corner, (0, 1)).ravel() for corner in np.ndindex(side, side)] * 2
learned = []
for temperature in temperatures:
    model = dbn.RBM(len(mask), hidden="spin", mask=mask, gibbs_steps=10, random_state=0)
    model.set_params(n_epochs=10 if is_small else 30, weight_decay=0).fit(simulate(temperature))
    energies = -bonds(model.sample(n_rows, n_steps=200))
    learned.append((energies.mean() / side**2, energies.var() / (temperature * side) ** 2))
    print(temperature, np.round(learned[-1], 3), "exact:", np.round(exact(temperature), 3))

grid = np.linspace(1.5, 3.6, 40)
figure, axes = pyplot.subplots(1, 2, figsize=(8, 3), layout="constrained")
curves = zip(axes, np.transpose(list(map(exact, grid))), np.transpose(learned), strict=True)
for name, (ax, line, dots) in zip(["energy", "specific heat"], curves, strict=True):
    ax.plot(grid, line, label="exact")
    ax.plot(temperatures, dots, "o", label="RBM samples")
    ax.set(xlabel="temperature", ylabel=f"{name} a spin")
axes[0].legend()
figure.savefig("ising.png", dpi=90)
