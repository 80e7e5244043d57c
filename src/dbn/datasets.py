"""Data sets. Files come from the folder named by ``DBN_DATA``, or else a checksummed download."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import dbncore

from ._backend import seed_from, seeded, threads_for
from ._checks import real, whole
from ._data import as_frame, series_of
from ._io.tables.alignment import Alignment
from ._io.tables.file import TableFile, explaining
from ._types import Array, ArrayLike, FilePath, RandomState

__all__ = [
    "lagged",
    "load_abalone",
    "load_letter",
    "load_mnist",
    "load_nltcs",
    "make_rectangles",
    "query_positions",
    "read_alignment",
    "sequence_weights",
]

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_FOLDERS = {
    "mnist": "https://ossci-datasets.s3.amazonaws.com/mnist",
    "abalone": f"{_UCI}/abalone",
    "letter": f"{_UCI}/letter-recognition",
    "density": "https://raw.githubusercontent.com/UCLA-StarAI/Density-Estimation-Datasets/master/datasets/nltcs",
}
_SHA256 = {
    "train-images-idx3-ubyte.gz": (
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
    ),
    "train-labels-idx1-ubyte.gz": (
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
    ),
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    "abalone.data": "de37cdcdcaaa50c309d514f248f7c2302a5f1f88c168905eba23fe2fbc78449f",
    "letter-recognition.data": "2b89f3602cf768d3c8355267d2f13f2417809e101fc2b5ceee10db19a60de6e2",
    "nltcs.train.data": "e547a7aedad1dd2f7177030881ab1b92c7e24ae5464c71a0f1f89daecaf52b30",
    "nltcs.valid.data": "93bbbf5c6febdc9bc6e5b5bfab636f4dc0685ab2896d24b23dd267794c3bfcf6",
    "nltcs.test.data": "f9ffa6b74b27dc03bee3203d157ee31079e80b13be40d0c0093d635c25aed523",
}

_ALPHABET = r"auto|protein|dna|rna|(?!.*(.).*\1)[ -`]+"  # or capitals, with none twice
_SITES_COMPARED_IN_A_CALL = 2**32  # few enough for Ctrl-C to be heard

_Sequences = FilePath | Sequence[str]
_Arrays = tuple[Array, ...]


def _fetch(folder: str, name: str) -> Path:
    if root := os.environ.get("DBN_DATA"):
        path = Path(root, folder, name)
        if not path.is_file():
            raise FileNotFoundError(
                f"DBN_DATA has no {folder}/{name}. Put it there, or unset DBN_DATA to download it."
            )
        return path
    import pooch

    url, cache = f"{_FOLDERS[folder]}/{name}", pooch.os_cache("dbncore") / folder
    try:
        return Path(pooch.retrieve(url, f"sha256:{_SHA256[name]}", name, cache))
    except OSError as error:
        raise OSError(
            f"Could not download {url}. Put it in {folder}/ under a folder named by DBN_DATA."
        ) from error


def load_mnist() -> _Arrays:
    """Return ``X_train, y_train, X_test, y_test``: 60,000 and 10,000 digits of 784 uint8 pixels.

    By Yann LeCun, Corinna Cortes and Christopher J. C. Burges, from NIST data.
    """
    from ._io.tables.reading import read_frames

    parts = []
    for part, name in product(("train", "t10k"), ("images-idx3", "labels-idx1")):
        file = TableFile(_fetch("mnist", f"{part}-{name}-ubyte.gz"))
        parts.append(np.array(*read_frames(file), order="C").squeeze())
    return tuple(parts)


def load_letter() -> _Arrays:
    """Return ``X_train, y_train, X_test, y_test``: 16,000 and 4,000 letters of 16 measurements.

    By David J. Slate (CC BY 4.0).
    """
    cells = np.loadtxt(_fetch("letter", "letter-recognition.data"), str, delimiter=",")
    X, y = cells[:, 1:].astype(np.uint8), cells[:, 0].astype("U1")
    return X[:16000], y[:16000], X[16000:], y[16000:]


def load_abalone() -> _Arrays:
    """Return ``X, y`` for 4,177 abalone: sex as 0/1 columns F, I, M and 7 sizes; and rings.

    By Warwick Nash, Tracy Sellers, Simon Talbot, Andrew Cawthorn and Wes Ford (CC BY 4.0).
    """
    cells = np.loadtxt(_fetch("abalone", "abalone.data"), str, delimiter=",")
    numbers = cells[:, 1:].astype(float)
    return np.hstack([cells[:, :1] == np.array(["F", "I", "M"]), numbers[:, :-1]]), numbers[:, -1]


def load_nltcs() -> _Arrays:
    """Return ``X_train, X_valid, X_test``: 16 binary answers of the National Long Term Care Survey.

    By Kenneth Manton and colleagues at Duke University; split by Daniel Lowd and Jesse Davis.
    """
    paths = (_fetch("density", f"nltcs.{part}.data") for part in ("train", "valid", "test"))
    return tuple(np.loadtxt(path, np.uint8, delimiter=",") for path in paths)


def make_rectangles(n_samples: int = 1200, *, random_state: RandomState = None) -> _Arrays:
    """Return ``X, y``: a rectangle's outline in 28x28 0/1 pixels, and 1 if it is taller than wide.

    Sides run from 4 to 28 pixels and differ by at least 3, after Larochelle et al. (2007).
    """
    rng, n_samples = seeded(seed_from(random_state)), whole("n_samples", n_samples)
    shapes = [(h, w) for h, w in product(range(4, 29), repeat=2) if abs(h - w) >= 3]
    sides, images = rng.choice(shapes, n_samples), np.zeros((n_samples, 28, 28), np.uint8)
    for image, (top, left), (height, width) in zip(
        images, rng.integers(29 - sides), sides, strict=True
    ):
        rectangle = image[top : top + height, left : left + width]
        rectangle[[0, -1]] = rectangle[:, [0, -1]] = 1
    return images.reshape(n_samples, -1), 1 * np.greater(*sides.T)


def lagged(sequences: Sequence[ArrayLike], n_lags: int) -> _Arrays:
    """Return ``X, context`` for a `ConditionalRBM`: frames, and the `n_lags` frames before each.

    Each sequence has a row for each frame. Its first `n_lags` frames serve only as context, in
    which the oldest frame comes first.
    """
    count = whole("n_lags", n_lags) + 1
    if not all(np.ndim(each) == 2 for each in sequences):
        raise ValueError("sequences must be a list of tables, each with a row for each frame.")
    windows = [
        np.lib.stride_tricks.sliding_window_view(each, count, axis=0)
        for each in sequences
        if len(each) >= count
    ]
    if not windows:
        raise ValueError(f"No sequence has more than n_lags={n_lags} frames.")
    frames = np.concatenate(windows).swapaxes(1, 2)
    return frames[:, -1], frames[:, :-1].reshape(len(frames), -1)


@contextlib.contextmanager
def _alignment(source: _Sequences) -> Iterator[Alignment]:
    """Take a file or a list of sequences, and name it in any error."""
    if isinstance(source, str | os.PathLike):
        from ._io.tables.reading import load_alignment

        with explaining(f"{source} as an alignment"):
            yield load_alignment(TableFile(Path(source)))
    else:
        with explaining("the list as an alignment"):
            yield Alignment(pd.Series(list(source), dtype=object).rename(str))


def read_alignment(path: _Sequences, *, alphabet: str = "auto") -> pd.DataFrame:
    """Read aligned sequences from a FASTA, A2M, A3M or Stockholm file, which may end in ``.gz``.

    The result has a row for each sequence, indexed by its name, and a column for each site,
    numbered from 0. Every column's categories are the whole alphabet with the gap, ``-``, last, so
    a model of it takes residues that a site never showed. Insertions are left out. Letters outside
    the alphabet, such as X or N, are missing values, with a warning. In DNA and RNA, T and U are
    one letter. A file needs the ``bio`` extra.

    Parameters
    ----------
    path : str, path or list of str
        The file, or the sequences themselves.
    alphabet : {"auto", "protein", "dna", "rna"} or str
        "auto" takes nucleotides if nine letters in ten are A, C, G, T or U, not counting N. Your
        own alphabet is a string of capitals or digits, such as "ACGTN".
    """
    if not re.fullmatch(_ALPHABET, alphabet):
        raise ValueError(
            "alphabet must be 'auto', 'protein', 'dna', 'rna' or different capitals, "
            f"not {alphabet!r}."
        )
    with _alignment(path) as alignment:
        return alignment.frame(alphabet)


def query_positions(path: _Sequences) -> pd.Series:
    """Return, for each site of `read_alignment`, its position in the first sequence, the query.

    Positions count the query's residues from 1, those in insertions too. A site at which the query
    has a gap has a missing value.
    """
    with _alignment(path) as alignment:
        is_residue = pd.Series(list(alignment.sequences.iloc[0])).str.isalnum()
        positions = is_residue.cumsum().astype("Int64").where(is_residue)
        return positions[alignment.sites()[1]].reset_index(drop=True)


def _site_codes(X: ArrayLike) -> Array:
    """Code each column's values: (n_rows, n_columns) uint8."""
    if np.ndim(X) == 1 and all(isinstance(row, str) for row in X):
        if len(set(map(len, X))) > 1:
            raise ValueError("The sequences differ in length. Align them first.")
        X = np.array(list(X), str)[:, None].view("U1")
    if np.ndim(X) != 2 or 0 in np.shape(X):
        raise ValueError(
            f"X needs a row for each sequence and a column for each site; got shape {np.shape(X)}."
        )
    codes = np.empty(np.shape(X), np.uint8)
    for site, column in enumerate(series_of(as_frame(X))):
        codes[:, site], found = pd.factorize(column, use_na_sentinel=False)
        if len(found) > 256:
            raise ValueError(
                f"X's column {site} has {len(found)} different values, and a site may have 256."
            )
    return codes


def sequence_weights(X: ArrayLike, identity: float = 0.9, *, n_jobs: int | None = None) -> Array:
    """Return one over the number of sequences at least `identity` alike with each, itself included.

    As `sample_weight`, this keeps much-sequenced relatives from dominating a family. The sum is the
    effective number of sequences. Time grows with the square of the rows, and memory with the rows.

    Parameters
    ----------
    X : table or list of str
        Aligned sequences: what `read_alignment` gives, an array of codes or letters, or strings.
    identity : float
        Fraction of the sites at which two sequences must agree. Two gaps agree.
    n_jobs : int, optional
        Most threads; None is the cores available.
    """
    identity, codes = real("identity", identity, 0, 1, "[]"), _site_codes(X)
    n_rows, n_sites = codes.shape
    max_differences = int((1 - identity) * n_sites + 1e-9)  # in floats, (1 - 0.9) * 10 is under 1
    threads = threads_for(n_rows * codes.size, n_jobs)
    step = max(threads, _SITES_COMPARED_IN_A_CALL // codes.size)
    counts = [
        dbncore.core.count_neighbours(codes, max_differences, begin, begin + step, threads)
        for begin in range(0, n_rows, step)
    ]
    return 1 / np.concatenate(counts)
