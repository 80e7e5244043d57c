"""The commands that put a saved model to work."""

import itertools
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from pandas import DataFrame, Series
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches

import dbn
from dbn._checks import whole
from dbn._data import series_of
from dbn._io.tables.file import TableFile
from dbn._io.tables.reading import format_of, read_frames
from dbn._io.tables.values import TEXT, as_numbers, matched
from dbn._io.tables.writing import Result, check_output_format
from dbn._types import ArrayLike, Generator

from .filling import as_exact_numbers, filled
from .inputs import (
    DataFile,
    column_of,
    data_file,
    has_header,
    known_categories,
    labels_of,
    locate,
    model_columns,
    model_values,
    read_labels,
    with_index,
)
from .models import ModelColumns, columns_of, load_model, quantiles_of
from .output import check_output, emit, report
from .scoring import scores_of
from .train import fit_table_model

MAX_RESULT_CELLS = 2**20
MAX_EXPLAINED_ROWS = 1000  # each costs as much as scoring a row for every column


def _check_table_output(options: Namespace, has_sequences: bool = False) -> None:
    if options.output:
        check_output(options, options.output)
        check_output_format(options.output, has_sequences)


def _arrow_table(columns: list[ArrayLike], names: ArrayLike) -> pa.Table:
    return pa.table(list(map(pa.array, columns)), list(map(str, names)))


def _beside_kept(options: Namespace, given: DataFrame, result: DataFrame) -> Result:
    """Put the columns that --keep names before the result for the same rows."""
    kept = {cells.name: cells for cells in (column_of(given, name) for name in options.keep)}
    result = result.rename(columns={name: f"{name} (predicted)" for name in kept})
    return Result(_arrow_table([*kept.values(), *series_of(result)], [*kept, *result]), len(kept))


def _read_for(options: Namespace, model: BaseEstimator) -> tuple[DataFile, DataFrame, DataFrame]:
    """Return the data file, its cells, and its rows as the model takes them."""
    columns = columns_of(model)
    file = data_file(options, columns)
    (frame,) = read_frames(file)
    return file, frame, model_columns(frame, file, columns)


def _row_by_row(
    options: Namespace,
    model: BaseEstimator,
    work: Callable[[DataFrame], DataFrame],
    width: int,
) -> Iterator[Result]:
    """Stream the file through `work`, which gives about `width` columns."""
    columns, step = columns_of(model), MAX_RESULT_CELLS // width + 1
    file = data_file(options, columns)
    file.streams = True
    for frame in read_frames(file):
        X = model_columns(frame, file, columns)
        for rows in gen_batches(len(X), step):
            yield _beside_kept(options, frame.iloc[rows], work(X.iloc[rows]))


def predict(options: Namespace) -> None:
    """Predict the target of each row."""
    _check_table_output(options)
    method = "predict_proba" if options.probabilities else "predict"
    model = load_model(options, method, "Train one with a --target of the right kind.")
    name = columns_of(model).notes.get("target") or "prediction"

    def predicted(X: DataFrame) -> DataFrame:
        result = DataFrame(model.predict(X), columns=quantiles_of(model) or None)
        result.columns = [f"{name} {n}" for n in result] if result.shape[1] > 1 else [name]
        if not options.probabilities:
            return result
        names = [f"P({label})" for label in model.classes_]
        return result.join(DataFrame(model.predict_proba(X), columns=names))

    emit(options, _row_by_row(options, model, predicted, len(getattr(model, "classes_", [0]))))


def transform(options: Namespace) -> None:
    """Write each row's top hidden layer."""
    _check_table_output(options)
    model = load_model(options, "transform")

    def codes(X: DataFrame) -> DataFrame:
        return DataFrame(model.transform(X)).add_prefix("unit")

    emit(options, _row_by_row(options, model, codes, len(model.get_feature_names_out())))


def _true_targets(
    options: Namespace, frame: DataFrame, file: TableFile, columns: ModelColumns
) -> tuple[Series, TableFile]:
    if options.labels:
        return read_labels(options, frame, file)
    wanted = options.target or (has_header(frame) and columns.notes.get("target"))
    position = columns.notes.get("target_position")
    if wanted:
        return column_of(frame, wanted), file
    if position is not None and frame.shape[1] == columns.notes["n_columns"]:
        return frame.iloc[:, position], file
    raise ValueError("Say where the true targets are, with --target COLUMN or --labels FILE.")


def evaluate(options: Namespace) -> None:
    """Score a model on a table."""
    model, y = load_model(options, "score"), None
    columns = columns_of(model)
    file = data_file(options, columns)
    (frame,) = read_frames(file)
    if hasattr(model, "predict"):
        cells, source = _true_targets(options, frame, file, columns)
        classes = getattr(model, "classes_", np.zeros(0))
        if classes.dtype.kind in "iuf":
            y = as_numbers(cells, source)
        else:
            y = known_categories(cells, source, classes.tolist(), None)
        if not ("positions" in columns.notes or columns.has_names):
            frame = frame.drop(columns=cells.name, errors="ignore")
    X = model_columns(frame, file, columns)
    result = scores_of(model, X, y, y)
    if hasattr(model, "diagnose") and len(complete := X.dropna()) > 1:
        found = model.diagnose(complete)
        result |= {"sound": found.ok, "diagnosis": str(found).replace("\n", " ")}
    report(options, result)


def _seed(options: Namespace) -> int | Generator:
    # The file never changes, so the model's own sequence of seeds would give the same draws.
    return np.random.default_rng() if options.seed is None else options.seed


def sample(options: Namespace) -> None:
    """Draw new rows from a model trained without a target."""
    model = load_model(options, "sample", "Train one without --target.", "synthesizer")
    columns, clamp = columns_of(model), {}
    _check_table_output(options, bool(columns.alphabet))
    source = TableFile(
        options.model_file, decimal=".", place="--clamp", places=lambda: itertools.count(1)
    )
    for wanted, text in options.clamp:
        if not (found := matched([wanted], columns.labels)):
            raise ValueError(f"--clamp: the model has no column {wanted!r}.")
        cells = Series([text], dtype=TEXT, name=wanted)
        position = columns.labels.index(found[wanted])
        strict = columns._replace(with_unseen=None)
        clamp[found[wanted]] = model_values(cells, source, strict, position)[0]
    steps = {} if options.steps is None else {"n_steps": options.steps}
    if steps and isinstance(model, dbn.RBMSynthesizer):
        raise ValueError("A synthesizer sets the length of its own chains. Leave out --steps.")
    drawn = model.sample(options.rows, clamp=clamp or None, random_state=_seed(options), **steps)
    table = _arrow_table(series_of(DataFrame(drawn)), columns.labels)
    emit(options, [Result(table, has_header=columns.has_names)])


def impute(options: Namespace) -> None:
    """Fill in a table's missing cells, and copy the others."""
    _check_table_output(options)
    model = load_model(options, "impute", "Train one without --target.", "imputer")
    file, frame, X = _read_for(options, model)
    seed = _seed(options) if options.draw else options.seed
    if isinstance(model, dbn.RBMImputer):
        rows = model.sample(X, 1, random_state=seed)[0] if options.draw else model.transform(X)
    else:
        rows = model.impute(X, "sample" if options.draw else "mean", random_state=seed)
    is_typed = format_of(options.output) != "text" if options.output else options.json
    given = with_index(frame) if has_header(frame) else frame
    result = series_of(given)
    positions = [] if file.format == "libsvm" else locate(given, file, columns_of(model))
    for own, position in enumerate(positions):
        read = X.iloc[:, own]
        result[position] = filled(result[position], read, rows.iloc[:, own], file)
        has_type = file.format == "parquet" and read.notna().any()
        spells_numbers = read.dtype.kind == "f" and result[position].type == "string"
        if is_typed and spells_numbers and not has_type:
            result[position] = as_exact_numbers(result[position], file)
    emit(options, [Result(_arrow_table(result, given), len(result), has_header(frame))])


def outliers(options: Namespace) -> None:
    """List a table's rows, the oddest first."""
    _check_table_output(options)
    count = None if options.rows is None else whole("--rows", options.rows)
    if options.model_file:
        model = load_model(options, "score_samples", "Train one with --model detector.", "detector")
        file, frame, X = _read_for(options, model)
        labels = X.columns
    else:
        model = dbn.RBMOutlierDetector(random_state=options.seed, n_jobs=options.jobs)
        file = data_file(options)
        (frame,) = read_frames(file)
        labels_of(frame, options.keep)  # refuses a wrong name before the work
        X, positions = fit_table_model(options, model, frame, file)
        labels = frame.columns[positions]
    is_detector = isinstance(model, dbn.RBMOutlierDetector)
    is_scored = X.notna().any(axis=1) if is_detector else X.notna().all(axis=1)
    if not (is_detector or is_scored.all()):
        warnings.warn(
            f"{(~is_scored).sum()} rows with missing values come last with no score, since their "
            "likelihoods do not compare with the others'. --model detector scores such rows."
        )
    places = list(itertools.islice(file.places(), len(X)))
    result = DataFrame({file.place: places, "score": np.nan})
    if is_scored.any():
        result.loc[is_scored, "score"] = model.score_samples(X[is_scored])
    result = result.sort_values("score", kind="stable")[:count]
    if is_detector:
        result["outlier"] = result["score"] < model.offset_
        odd = result.index[result["outlier"]][:MAX_EXPLAINED_ROWS]
        gains = np.asarray(model.explain(X.iloc[odd])) if len(odd) else np.empty((0, 1))
        result["oddest column"] = Series(labels[gains.argmax(axis=1)], odd).convert_dtypes()
    emit(options, [_beside_kept(options, frame.iloc[result.index], result)])


def export(options: Namespace) -> None:
    """Write a model as an ONNX graph."""
    check_output(options, options.output)
    model = load_model(options, "transform")
    dbn.export_onnx(model, options.output, transform=options.transform)
    report(options, {"file": options.output, "columns": columns_of(model).labels})
