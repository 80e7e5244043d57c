"""dbn train."""

import time
import warnings
from argparse import Namespace

import numpy as np
from pandas import DataFrame, Series
from sklearn.base import BaseEstimator

import dbn
from dbn._backend import ranks_of, seed_from, seeded, statistics
from dbn._checks import needing, real
from dbn._io.tables.file import TableFile
from dbn._io.tables.reading import read_frames
from dbn._io.tables.values import as_numbers, numbers_or_dates, tidy
from dbn._types import Array, ArrayLike, Tree
from dbn.datasets import sequence_weights

from .inputs import (
    DataFile,
    categories_to_learn,
    column_of,
    data_file,
    labels_of,
    read_labels,
    training_columns,
)
from .models import ESTIMATORS, TABLE_MODELS, columns_of
from .output import check_output, progress, report
from .scoring import scores_of

MAX_CLASSES, MAX_NUMBERED_CLASSES = 1000, 20
MAX_HELD_OUT = 50_000
SPREADSHEETS = ("text", "workbook", "parquet", "arff")
NAMING_THEIR_TARGET = ("npz", "matlab", "libsvm")  # as y, by custom
FREE_TO_CHANGE = ("verbose", "callbacks", "n_jobs")


def estimator(options: Namespace, kind: str) -> BaseEstimator:
    """Return the unfitted model that the flags ask for."""
    model = ESTIMATORS[kind](random_state=options.seed, n_jobs=options.jobs)
    if options.layers and hasattr(model, "hidden_layer_sizes"):
        model.hidden_layer_sizes = options.layers
    elif options.layers:
        model.n_components, *above = options.layers
        if above:
            raise ValueError("An RBM has one hidden layer. For more, pass --model dbn.")
    if options.epochs is not None:
        setattr(model, "pretrain_epochs" if kind == "dbn" else "n_epochs", options.epochs)
    for name, _ in options.set:
        if name not in model.get_params():
            raise ValueError(f"--set {name}: {type(model).__name__} has no such argument.")
    return model.set_params(**dict(options.set))


def _check_flags(options: Namespace) -> None:
    """Refuse what is wrong whatever the file holds, since reading it may take long."""
    check_output(options, options.output)
    check_output(options, options.checkpoint)
    real("--holdout", options.holdout, 0, 1)
    real("--identity", options.identity, 0, 1, "[]")
    if options.resume and not options.checkpoint:
        raise ValueError("--resume needs --checkpoint FILE.")
    if bool(options.context) != (options.model == "conditional"):
        raise ValueError("--model conditional and --context COLUMN go together.")
    for flag in ("target", "labels", "epochs", "checkpoint", "distributed"):
        if options.model in TABLE_MODELS and getattr(options, flag) not in (None, False):
            instead = " Use --set effort=2 to train twice as long." * (flag == "epochs")
            raise ValueError(f"--model {options.model} takes no --{flag}.{instead}")


def _read_target(
    cells: Series, file: TableFile, kind: str | None, is_text: bool
) -> tuple[str, Series]:
    """Return the kind of model that the target calls for, and the target as it takes it."""
    if kind not in (None, "classifier", "regressor"):
        raise ValueError(f"--model {kind} takes no target. Leave the column out with --drop.")
    if cells.dtype == "category":  # classes, which may be numbered
        kind = kind or "classifier"
    if kind == "regressor":
        y = as_numbers(cells, file)
    else:
        y = Series(None if is_text else numbers_or_dates(cells, file))
        is_numeric = y.dtype.kind in "biuf"
        is_whole = is_numeric and (y.dropna() % 1 == 0).all() and y.abs().max() < 2**53
        is_few = y.nunique() <= min(MAX_NUMBERED_CLASSES, max(2, y.count() / 3))
        kind = kind or ("regressor" if is_numeric and not (is_whole and is_few) else "classifier")
        if kind == "classifier":
            y = y.convert_dtypes() if is_whole else categories_to_learn(cells)
    if y.nunique() < 2 or (kind == "classifier" and y.nunique() > MAX_CLASSES):
        raise ValueError(
            f"The target {cells.name!r} has {y.nunique()} different values; it needs two, and a "
            f"classifier may have {MAX_CLASSES} classes. Is it the right column?"
        )
    return kind, y.rename(cells.name)


def _default_target(frame: DataFrame, file: DataFile) -> str | None:
    has_y = "y" in frame and "y" not in file.drop
    return "y" if has_y and file.format in NAMING_THEIR_TARGET else None


def _has_values(X: DataFrame) -> Array:
    """Mark the rows that are not wholly missing, without a pass over a table that has none."""
    has_values = np.array(X.iloc[:, 0].notna())
    has_values[~has_values] = X[~has_values].notna().any(axis=1)
    return has_values


def fit_table_model(
    options: Namespace, model: BaseEstimator, frame: DataFrame, file: DataFile
) -> tuple[DataFrame, list[int]]:
    """Fit to all of a file's rows. Return them as they were read, and the columns' positions."""
    skipped = labels_of(frame, options.drop)
    if isinstance(model, dbn.RBMOutlierDetector) and _default_target(frame, file):
        warnings.warn("Leaving out column 'y': it is the target.")
        skipped.append("y")
    text = labels_of(frame, options.text)
    X, positions = training_columns(frame, file, skipped, text)
    if isinstance(model, dbn.RBMSynthesizer):
        # Its rows should have whole numbers where the file has.
        X = X.convert_dtypes(convert_boolean=False, convert_floating=False)
    progress(options, f"Training {type(model).__name__} on {len(X)} rows of {X.shape[1]} columns.")
    model.fit(X[_has_values(X)])
    return X, positions


def _read(options: Namespace, file: DataFile) -> tuple[str, DataFrame, ArrayLike, ArrayLike, Tree]:
    """Return the kind of model, the rows, any target and context, and notes for other commands."""
    (frame,) = read_frames(file)
    kind, y, target = options.model or "rbm", None, None
    text = labels_of(frame, options.text)
    if options.labels:
        kind, y = _read_target(*read_labels(options, frame, file), options.model, False)
    elif wanted := options.target or (not options.context and _default_target(frame, file)):
        cells = column_of(frame, wanted)
        target = cells.name
        kind, y = _read_target(cells, file, options.model, target in text)
    elif kind in ("classifier", "regressor"):
        raise ValueError(f"--model {kind} needs --target COLUMN or --labels FILE.")
    context, skipped = labels_of(frame, options.context), [target, *labels_of(frame, options.drop)]
    given = None
    if context:
        given, _ = training_columns(frame, file, frame.columns.drop(context), text)
    # An RBM would draw a date as any Gaussian number, to the microsecond.
    takes_dates = kind in ("classifier", "regressor", "autoencoder")
    X, positions = training_columns(frame, file, skipped + context, text, takes_dates)
    notes = {
        "target": tidy(target) if isinstance(target, str) else None,
        "target_position": list(frame).index(target) if target in frame else None,
        "positions": positions,
        "n_columns": frame.shape[1],
        "decimal": file.decimal,
        "date_orders": file.date_orders,
    }
    is_used = _has_values(X) | (y is not None and y.notna())
    if not is_used.all():
        X, y, given = (None if part is None else part[is_used] for part in (X, y, given))
    return kind, X, y, given, notes


def resumed(model: BaseEstimator, options: Namespace) -> BaseEstimator | None:
    """Return the checkpoint's model, if there is one to go on from."""
    if not (options.resume and options.checkpoint.exists()):
        return None
    saved, wanted = dbn.load(options.checkpoint), model.get_params()
    found = saved.get_params()
    # A file of format version 1 has no config_, and was made when the defaults were others.
    defaults = found if hasattr(saved, "config_") else type(model)().get_params()
    if type(saved) is not type(model) or any(
        wanted[name] not in (found[name], defaults[name]) for name in wanted.keys() - FREE_TO_CHANGE
    ):
        raise ValueError(f"{options.checkpoint} was made with other settings. Repeat the command.")
    return saved.set_params(**{name: wanted[name] for name in FREE_TO_CHANGE})


def _split(options: Namespace, rows: Array, classes: Series | None) -> list[Array]:
    """Return the rows to train on, and those to hold out."""
    fraction = min(options.holdout, MAX_HELD_OUT / len(rows))
    codes = None if classes is None else classes.factorize(sort=True)[0]
    rng = seeded(seed_from(options.seed), "holdout")
    parts = statistics.hold_out(rows, codes, fraction, rng) if fraction else (rows, rows[:0])
    return list(map(np.sort, parts))


def _communicator() -> ArrayLike:
    with needing("--distributed", "mpi4py mpich"):
        from mpi4py import MPI
    return MPI.COMM_WORLD


def train(options: Namespace) -> None:
    """Choose a model for a table, train it, score it on held-out rows and save it."""
    file = data_file(options)
    if options.model in TABLE_MODELS:
        _check_flags(options)
        model = estimator(options, options.model)
        X, _ = fit_table_model(options, model, next(read_frames(file)), file)
        dbn.save(model.set_params(n_jobs=None), options.output)
        report(options, {"model": options.model, "file": options.output, "training rows": len(X)})
        return
    comm = _communicator() if options.distributed else None
    ranks = ranks_of(comm)
    options.quiet |= ranks.rank > 0
    with ranks.together():
        _check_flags(options)
        kind, X, y, context, notes = _read(options, file)
        if y is None and context is None and file.format in SPREADSHEETS:
            # A spreadsheet's next version may have missing values even if this one has none.
            options.set = [("missing", "marginalize"), *options.set]
        model = estimator(options, kind).set_params(verbose=int(not options.quiet))
        if options.checkpoint:
            model.callbacks = dbn.Checkpoint(options.checkpoint)
        saved = resumed(model, options)
        is_labelled = np.ones(len(X), bool) if y is None else np.asarray(y.notna())
        classes = y if kind == "classifier" else None
        used, held = _split(options, np.flatnonzero(is_labelled), classes)
        if len(used) < ranks.size:
            raise ValueError(f"{len(used)} rows are too few for {ranks.size} ranks.")
        weights = np.ones(len(used))
        if file.format == "alignment":
            weights = sequence_weights(X.iloc[used], options.identity, n_jobs=options.jobs)
            count = f"{len(used)} sequences count as {weights.sum():.0f}"
            progress(options, f"At {options.identity:.0%} identity, {count}.")
        # Weights choose the rows, so that nothing is copied and every category has its unit.
        own = slice((ranks.rank - 1) % ranks.size, None, ranks.size)
        arguments = {"sample_weight": np.bincount(used[own], weights[own], len(X))}
        reason = "there is no target"
        if y is not None:
            arguments["y"] = np.asarray(y.ffill().bfill().tolist())
            reason = f"the target, column {y.name!r}, has {y.nunique()} different values"
        if context is not None:
            arguments["context"], reason = context, f"{context.shape[1]} more are its context"
        if not is_labelled.all():
            arguments["X_unlabeled"] = X[~is_labelled]
            reason += f", and {(~is_labelled).sum()} more rows are used without one"
    progress(
        options,
        f"Training {type(model).__name__} on {len(used)} rows of {X.shape[1]} columns: {reason} "
        "(--model chooses another).",
    )
    started = time.perf_counter()
    model = (saved.resume if saved else model.fit)(X, comm=comm, **arguments)
    progress(options, f"Trained in {time.perf_counter() - started:.1f} s.")
    if ranks.rank > 0:
        return

    columns_of(model).notes.update(notes)
    dbn.save(model.set_params(verbose=0, n_jobs=None), options.output)
    result = {"model": kind, "file": options.output, "training rows": len(used)}
    if len(held) and context is not None:
        result["held out log likelihood"] = model.score(X.iloc[held], context.iloc[held])
    elif len(held):
        targets = (None, None) if y is None else (y.iloc[held], y.iloc[used])
        scores = scores_of(model.set_params(n_jobs=options.jobs), X.iloc[held], *targets)
        result |= {f"held out {name}": value for name, value in scores.items()}
    report(options, result)
