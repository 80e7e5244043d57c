"""Finds in a file the columns that a model, or the user, asks for."""

import warnings
from argparse import Namespace

import pandas as pd

from dbn._data.table import Levels
from dbn._estimators.base import Model
from dbn._files import cells
from dbn._files.tables import Label, read_frame


class Sheet:
    """A file's table, with its cells as the file has them."""

    def __init__(self, options: Namespace, bare: bool = False) -> None:
        self.options, self.path = options, options.data
        self.frame = read_frame(
            self.path, options.encoding, options.separator, options.header, bare
        )
        self.decimal = options.decimal or cells.decimal_mark(self.frame)
        self.labels: list[Label] = list(self.frame.columns)
        self.has_header = all(isinstance(label, str) for label in self.labels)

    def find(self, wanted: str) -> Label:
        """Return the label of a column given by name, in any letter case, or by number."""
        label = cells.matching(wanted, [name for name in self.labels if isinstance(name, str)])
        count = len(self.labels)
        if label is None and wanted.removeprefix("-").isdecimal() and -count <= int(wanted) < count:
            return self.labels[int(wanted)]
        if label is None:
            raise self._lacks(wanted)
        return label

    def _lacks(self, name: str) -> ValueError:
        shown = ", ".join(map(repr, self.labels[:12])) + ", ..." * (len(self.labels) > 12)
        return ValueError(f"{self.path} has no column {name!r}. Its columns are {shown}.")

    def labels_file(self) -> pd.Series:
        """Read the targets that --labels names."""
        path = self.options.labels
        frame = read_frame(
            path, self.options.encoding, self.options.separator, self.has_header, True
        )
        if frame.shape != (len(self.frame), 1):
            raise ValueError(
                f"{path} has {len(frame)} rows of {frame.shape[1]} values; it needs one value for "
                f"each of the {len(self.frame)} rows of {self.path}."
            )
        return frame.iloc[:, 0].rename("label")

    def features(self, labels: list[Label], levels: Levels) -> pd.DataFrame:
        """Read these columns as numbers, or as categories where `levels` has their position."""
        frame = self.frame if labels == self.labels else self.frame[labels]
        if not levels and all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
            return frame  # not copied, since it may be a memory map
        columns = {
            label: cells.as_text(frame[label], levels[index])
            if index in levels
            else cells.as_numbers(frame[label], self.decimal)
            for index, label in enumerate(labels)
        }
        return pd.DataFrame(columns)

    def locate(self, model: Model) -> list[Label]:
        """Return the labels of a model's columns: by name, or by position if either has none."""
        names, notes = model._state.network.encoding.names, model._state.notes
        if names and self.has_header:
            known = set(self.labels)
            labels = [
                name if name in known else cells.matching(name, self.labels) for name in names
            ]
            if None in labels:
                raise self._lacks(names[labels.index(None)])
            return [label for label in labels if label is not None]
        if len(self.labels) == model.n_features_in_:
            return self.labels
        if len(self.labels) == notes.get("n_columns"):
            return [self.labels[position] for position in notes["positions"]]
        raise ValueError(
            f"{self.path} has {len(self.labels)} columns, and the model reads "
            f"{model.n_features_in_}. Without names on both sides they are matched by position."
        )

    def rows_for(self, model: Model) -> pd.DataFrame:
        """Return the rows as a fitted model takes them."""
        encoding = model._state.network.encoding
        frame = self.features(self.locate(model), encoding.levels)
        return frame.set_axis(encoding.names or range(frame.shape[1]), axis=1)

    def usable(self, skipped: list[Label], text: list[Label]) -> tuple[list[Label], Levels]:
        """Choose the columns to train on, and say which positions among them hold categories."""
        labels: list[Label] = []
        levels: Levels = {}
        for label, column in self.frame.items():
            if label in skipped:
                continue
            is_number = label not in text and cells.holds_numbers(column, self.decimal)
            values = cells.as_numbers(column, self.decimal) if is_number else cells.as_text(column)
            if reason := _useless(label, values, is_number or label in text):
                warnings.warn(f"Leaving out column {label!r}: {reason}.", stacklevel=2)
                continue
            if not is_number:
                levels[len(labels)] = []
                warn_of_near_twins(values)
            labels.append(label)
        if not labels:
            raise ValueError(f"{self.path} has no column left to train on.")
        return labels, levels


def _useless(label: Label, values: pd.Series, wanted: bool) -> str | None:
    if label == "":
        return "it has no name, like a row index"
    if values.head(100).isna().all() and values.isna().all():
        return "it is empty"
    if not wanted and values.nunique() > max(10, values.count() / 2):
        return "most of its values differ, like names or dates (--text keeps it)"
    return None


def warn_of_near_twins(values: pd.Series) -> None:
    """Point out categories that may be one."""
    seen: dict[str, str] = {}
    for value in values.dropna().unique():
        if (twin := seen.setdefault(cells.folded(value), value)) != value:
            message = f"Column {values.name!r} has both {twin!r} and {value!r}; they stay apart."
            warnings.warn(message, stacklevel=2)
            return
