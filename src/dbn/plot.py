"""Pictures of a model. Needs matplotlib; each function returns the axes that it drew on."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from math import ceil, isqrt, sqrt
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ._base import Model
from ._checks import needing, whole
from ._rbm import RBM, Diagnosis
from ._types import Array, ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap

__all__ = ["contact_map", "diagnosis", "embedding", "filters", "history", "logo", "samples"]

_ImageShape = tuple[int, int] | None


def _pyplot() -> ModuleType:
    with needing("dbn.plot", "matplotlib"):
        from matplotlib import pyplot
    return pyplot


def _axes(ax: Axes | None) -> Axes:
    return _pyplot().subplots(layout="constrained")[1] if ax is None else ax


def _mosaic(
    rows: Array,
    shape: _ImageShape,
    n_columns: int | None,
    ax: Axes | None,
    colours: str | Colormap,
    limit: float | None = None,
) -> Axes:
    count, size = rows.shape
    height, width = shape or (isqrt(size),) * 2
    if height * width != size:
        raise ValueError(
            f"Rows of {size} values are not {height}x{width} images. Pass shape=(height, width)."
        )
    n_columns = ceil(sqrt(count)) if n_columns is None else whole("n_columns", n_columns)
    n_rows = ceil(count / n_columns)
    tiles = np.full((n_rows * n_columns, height + 1, width + 1), np.nan)
    tiles[:count, :-1, :-1] = rows.reshape(count, height, width)
    picture = np.vstack([np.hstack(list(row)) for row in np.split(tiles, n_rows)])
    ax = _axes(ax)
    ax.imshow(
        picture[:-1, :-1], interpolation="nearest", cmap=colours, vmin=limit and -limit, vmax=limit
    )
    ax.set_axis_off()
    return ax


def filters(
    model: Model,
    n_filters: int = 64,
    *,
    shape: _ImageShape = None,
    n_columns: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the first layer's strongest weight vectors as images of `shape`, square by default."""
    weights = model._network.hidden[0].weights[: model._encoding.n_units].T
    chosen = weights[np.argsort(-np.linalg.norm(weights, axis=1))[: whole("n_filters", n_filters)]]
    scaled = chosen / np.maximum(np.abs(chosen).max(axis=1, keepdims=True), 1e-30)
    return _mosaic(scaled, shape, n_columns, ax, "RdBu_r", limit=1)


def samples(
    X: ArrayLike,
    *,
    shape: _ImageShape = None,
    n_columns: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show rows as images of `shape`, square by default. Given a model, show 64 of its samples."""
    rows = X.sample(64) if hasattr(X, "log_partition") else X
    colours = _pyplot().get_cmap("gray_r").with_extremes(bad="#cfe0f0")
    return _mosaic(np.atleast_2d(np.asarray(rows, float)), shape, n_columns, ax, colours)


def logo(model: RBM, unit: int, *, ax: Axes | None = None) -> Axes:
    """Show one hidden unit's weights on categorical columns, as letters of their heights."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.patches import PathPatch
    from matplotlib.textpath import TextPath
    from matplotlib.transforms import Affine2D

    weights = model.weights_[whole("unit", unit, 0, len(model.components_) - 1)]
    ax, colours = _axes(ax), _pyplot().get_cmap("tab20")
    for column, values in enumerate(model.categories_):
        ends = {True: 0.0, False: 0.0}  # of the stacks above and below the axis
        for index in np.argsort(np.abs(weights[column, : len(values)])):
            weight, text = weights[column, index], str(values[index]).replace("$", r"\$")
            start, ends[weight > 0] = ends[weight > 0], ends[weight > 0] + weight
            if abs(weight) <= 0.01 * np.abs(weights).max() or not text.strip():
                continue
            letter = TextPath((0, 0), text, prop=FontProperties(weight="bold"))
            left, bottom, width, height = letter.get_extents().bounds
            place = Affine2D().translate(-left, -bottom).scale(0.9 / width, abs(weight) / height)
            place.translate(column - 0.45, min(start, start + weight))
            ax.add_patch(PathPatch(letter.transformed(place), color=colours(index % 20), lw=0))
    ax.autoscale_view()
    ax.set(xlim=(-0.5, len(weights) - 0.5), xlabel="column", ylabel="weight")
    return ax


def contact_map(
    model: RBM, n_pairs: int | None = None, *, contacts: ArrayLike = None, ax: Axes | None = None
) -> Axes:
    """Mark the most strongly coupled pairs of columns that lie more than four apart.

    By default there are as many as columns. Known `contacts`, pairs of positions, are drawn in
    grey, and the pairs that miss them in red.
    """
    strengths, ax = model.couplings(), _axes(ax)
    pairs = np.transpose(np.triu_indices(len(strengths), 5))
    count = len(strengths) if n_pairs is None else whole("n_pairs", n_pairs)
    pairs = pairs[np.argsort(-strengths[*pairs.T])[:count]]
    is_known = np.full(strengths.shape, contacts is None)
    if contacts is not None:
        first, second = np.asarray(contacts).T
        is_known[first, second] = is_known[second, first] = True
        rows, columns = is_known.nonzero()
        ax.scatter(rows, columns, s=14, marker="s", color="0.85")
    both = np.vstack([pairs, pairs[:, ::-1]])
    colours = np.where(is_known[*both.T], "tab:blue", "tab:red")
    ax.scatter(both[:, 0], both[:, 1], s=8, color=colours)
    ax.set(xlabel="column", ylabel="column", aspect="equal")
    return ax


def history(model: Model, *, ax: Axes | None = None) -> Axes:
    """Plot each stage's loss, and its validation loss if any, against the epochs run."""
    records = pd.DataFrame(model._fitted().history, columns=["stage", "loss", "validation_loss"])
    records.index += 1
    ax = _axes(ax)
    for stage, own in records.groupby("stage", sort=False):
        (line,) = ax.plot(own["loss"], ".-", label=stage)
        if len(held_out := own["validation_loss"].dropna()):
            ax.plot(held_out, "--", color=line.get_color(), label=f"{stage}, validation")
    ax.set(xlabel="epoch", ylabel="loss", yscale="log" if records["loss"].min() > 0 else "linear")
    ax.legend()
    return ax


def diagnosis(found: Diagnosis, *, axes: Sequence[Axes] | None = None) -> Sequence[Axes]:
    """Draw the samples' means, correlations and cluster shares against the data's."""
    if axes is None:
        figure, axes = _pyplot().subplots(1, 3, figsize=(11, 4), layout="constrained")
        figure.suptitle(
            "\n".join(textwrap.fill(line, 130) for line in str(found).splitlines()), size=9
        )
    means, correlations, shares = axes
    for ax, pairs, name in (
        (means, found.means, "means"),
        (correlations, found.correlations, "pair correlations"),
    ):
        ax.scatter(pairs[0], pairs[1], s=6)
        ax.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        ax.set(title=name, xlabel="data", ylabel="samples")
    fractions = pd.DataFrame(found.shares, ["data", "samples"]).T
    fractions.plot.bar(ax=shares, title="shares", xlabel="cluster", rot=0)
    return axes


def embedding(model: Model, X: ArrayLike, y: ArrayLike = None, *, ax: Axes | None = None) -> Axes:
    """Scatter the codes of `X`, coloured by `y`. Longer ones show two principal components."""
    from sklearn.decomposition import PCA

    codes, ax = np.asarray(model.transform(X)), _axes(ax)
    if codes.shape[1] < 2:
        raise ValueError("An embedding needs a code of at least two units.")
    name, points = "code unit", codes
    if codes.shape[1] > 2:
        name, points = "principal component", PCA(2, random_state=0).fit_transform(codes)
    labels, numbers = np.unique(y, return_inverse=True)
    across, up = points.T
    if y is None or len(labels) > 20:
        ax.scatter(across, up, s=6, c=None if y is None else numbers)
    else:
        dots = [ax.scatter(across[numbers == n], up[numbers == n], s=6) for n in range(len(labels))]
        # A label is the user's text: neither mathematics nor a name for matplotlib to hide.
        for text in ax.legend(dots, [f" {label}" for label in labels], markerscale=2).get_texts():
            text.set_parse_math(False)
    ax.set(xlabel=f"{name} 1", ylabel=f"{name} 2")
    return ax
