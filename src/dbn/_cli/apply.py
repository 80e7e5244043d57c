"""The commands that put a saved model to work."""

import sys
from argparse import Namespace

import numpy as np
import pandas as pd

import dbn
from dbn._cli.columns import Sheet
from dbn._cli.output import check_output, report
from dbn._cli.scoring import scores_of
from dbn._estimators.base import Model
from dbn._files import cells
from dbn._files.tables import Label, check_output_format, write_frame, write_text


def _load(options: Namespace, method: str, remedy: str = "") -> Model:
    if output := getattr(options, "output", None):
        check_output(options, output)
        check_output_format(output)
    model: Model = dbn.load(options.model_file).set_params(n_jobs=options.jobs)
    if not hasattr(model, method):
        raise ValueError(
            f"{options.model_file} holds a {type(model).__name__}, which has no {method}. {remedy}"
        )
    if not model._state.usable:
        raise ValueError(
            f"{options.model_file} is a checkpoint. Finish it with dbn train --resume."
        )
    return model


def _sheet(options: Namespace, model: Model) -> Sheet:
    return Sheet(options, bare=not model._state.network.encoding.names)


def _emit(
    options: Namespace, frame: pd.DataFrame, copied: list[Label], header: bool = True
) -> None:
    if options.output:
        write_frame(frame, options.output, header, copied)
        if options.json:
            report(options, {"file": str(options.output), "rows": len(frame)})
    elif options.json:
        print(frame.rename(columns=str).to_json(orient="records", double_precision=15))
    else:
        write_text(frame, sys.stdout, ",", header, copied)


def _emit_beside_kept(options: Namespace, sheet: Sheet, result: pd.DataFrame) -> None:
    kept = sheet.frame[list(map(sheet.find, options.keep))].reset_index(drop=True)
    renamed = {name: f"{name} (predicted)" for name in kept.columns}
    _emit(options, pd.concat([kept, result.rename(columns=renamed)], axis=1), list(kept.columns))


def predict(options: Namespace) -> None:
    """Write each row's predicted target."""
    wanted = "predict_proba" if options.probabilities else "predict"
    model = _load(options, wanted, "Train one with a --target of the right kind.")
    sheet = _sheet(options, model)
    X, name = sheet.rows_for(model), model._state.notes.get("target") or "prediction"
    result = pd.DataFrame(model.predict(X))
    result.columns = [f"{name} {n}" for n in result.columns] if result.shape[1] > 1 else [name]
    if options.probabilities:
        names = [f"P({label})" for label in model.classes_]
        result = pd.concat([result, pd.DataFrame(model.predict_proba(X), columns=names)], axis=1)
    _emit_beside_kept(options, sheet, result)


def transform(options: Namespace) -> None:
    """Write each row's top hidden layer."""
    model = _load(options, "transform")
    sheet = _sheet(options, model)
    codes = pd.DataFrame(model.transform(sheet.rows_for(model))).add_prefix("unit")
    _emit_beside_kept(options, sheet, codes)


def _truth(options: Namespace, sheet: Sheet, model: Model) -> pd.Series:
    notes = model._state.notes
    if options.labels:
        column = sheet.labels_file()
    elif options.target is not None or (notes.get("target") and sheet.has_header):
        column = sheet.frame[sheet.find(str(options.target or notes["target"]))]
    elif notes.get("target_position") is not None and len(sheet.labels) == notes["n_columns"]:
        column = sheet.frame.iloc[:, notes["target_position"]]
    else:
        raise ValueError("Say where the true targets are, with --target COLUMN or --labels FILE.")
    if not hasattr(model, "classes_") or model.classes_.dtype.kind in "iuf":
        return cells.as_numbers(column, sheet.decimal)
    return cells.as_text(column, model.classes_.tolist())


def evaluate(options: Namespace) -> None:
    """Print a model's scores on a table."""
    model = _load(options, "score")
    sheet = _sheet(options, model)
    y = _truth(options, sheet, model) if hasattr(model, "predict") else None
    if y is not None and not model._state.notes and not model._state.network.encoding.names:
        sheet.labels = [label for label in sheet.labels if label != y.name]
    X = sheet.rows_for(model)
    result: dict[str, object] = dict(scores_of(model, X, y))
    if hasattr(model, "diagnose") and len(complete := X.dropna()) > 1:
        found = model.diagnose(complete)
        result |= {"sound": found.ok, "diagnosis": str(found).replace("\n", " ")}
    report(options, result)


def _as_frame(model: Model, rows: np.ndarray | pd.DataFrame) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.set_axis(model._state.network.encoding.names or frame.columns, axis=1)


def sample(options: Namespace) -> None:
    """Write rows drawn from a generative model."""
    model = _load(options, "sample", "Train one without --target.")
    encoding, clamp = model._state.network.encoding, {}
    names: list[Label] = [*encoding.names] if encoding.names else [*range(model.n_features_in_)]
    for wanted, text in options.clamp:
        if (name := cells.matching(wanted, names)) is None:
            raise ValueError(f"--clamp: the model has no column {wanted!r}.")
        cell = pd.Series([text], pd.Index([wanted], name="--clamp"), name=name)
        levels = encoding.levels.get(names.index(name))
        clamp[name] = (
            cells.as_text(cell, levels) if levels else cells.as_numbers(cell, ".")
        ).item()
    # The file never changes, so its own sequence of seeds would give the same rows each time.
    seed = np.random.default_rng() if options.seed is None else options.seed
    rows = model.sample(options.rows, clamp=clamp or None, n_steps=options.steps, random_state=seed)
    _emit(options, _as_frame(model, rows), [], header=bool(encoding.names))


def impute(options: Namespace) -> None:
    """Write a table with its gaps filled in. Columns that the model does not read are copied."""
    model = _load(options, "impute", "Train one without --target.")
    sheet = _sheet(options, model)
    seed = np.random.default_rng() if options.draw and options.seed is None else options.seed
    method = "sample" if options.draw else "mean"
    filled = model.impute(sheet.rows_for(model), method, random_state=seed)
    result, labels = sheet.frame.copy(), sheet.locate(model)
    for label, (_, column) in zip(labels, filled.items(), strict=True):
        is_whole = not cells.is_text(column) and ((column % 1 == 0) & (column.abs() < 2**53)).all()
        result[label] = column.astype(int) if is_whole and cells.is_text(result[label]) else column
    copied = [label for label in sheet.labels if label not in labels]
    _emit(options, result, copied, sheet.has_header)
