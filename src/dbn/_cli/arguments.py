"""The commands and their flags."""

import argparse
import ast
from functools import partial
from pathlib import Path
from typing import NoReturn

from dbn._installation import VERSION
from dbn._io.tables.reading import FORMATS
from dbn._types import Untyped

from . import apply, demo, info, train
from .models import ESTIMATORS

COMMANDS = (
    demo.demo,
    train.train,
    apply.predict,
    apply.evaluate,
    apply.transform,
    apply.sample,
    apply.impute,
    apply.outliers,
    apply.export,
    info.info,
)
SWITCH = argparse.BooleanOptionalAction


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"dbn: error: {message}. See {self.prog} --help.\n")


def _assignment(text: str) -> tuple[str, str]:
    name, found, value = text.partition("=")
    if not found:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name.strip(), value


def _setting(text: str) -> tuple[str, object]:
    name, value = _assignment(text)
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def _sizes(text: str) -> tuple[int, ...]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"expected sizes such as 500,500, not {text!r}")
    return tuple(map(int, text.split(",")))


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one character, tab or space, not {text!r}")
    return separator


def _add_flags(commands: dict[str, _Parser]) -> None:
    def add_to(names: str, flags: str, help: str = "", metavar: str = "", **how: Untyped) -> None:
        """Add an argument, named as in "-o --output", to some commands."""
        how |= {"metavar": metavar} if metavar else {}
        for name in names.split():
            commands[name].add_argument(*flags.split(), help=help, **how)

    count, flag = partial(add_to, metavar="N", type=int), partial(add_to, action="store_true")
    add_to("demo", "data_set", nargs="?", choices=["digits", "mnist"], default="digits")
    add_to("predict evaluate transform sample impute export", "model_file", "", "model", type=Path)
    add_to("info outliers", "model_file", "may be left out", "model", type=Path, nargs="?")

    add = partial(add_to, "train predict evaluate transform impute outliers")
    add("data", "CSV, Excel, Parquet, NumPy, FASTA and more", type=Path)
    add("--format", "%(choices)s (default: by name)", "NAME", choices=FORMATS)
    add("--sheet", "of a workbook that has several", "NAME")
    add("--header", "whether a row names the columns", action=SWITCH)
    add("--units-row", "whether to skip the row under the header", action=SWITCH)
    add("--separator", "between cells (default: found from the file)", type=_separator)
    add("--quotes", 'whether " encloses cells, or is a mark like any other', action=SWITCH)
    add("--decimal", "the decimal mark: . or ,", "MARK", choices=[".", ","])
    add("--dates", "the order in dates such as 01/02/03", choices=["dmy", "mdy", "ymd"])
    add("--encoding", "of the text (default: UTF-8)", default="utf-8")
    add = partial(add_to, "predict evaluate transform impute outliers")
    add("--zero-based", "whether a libsvm file numbers its columns from 0", action=SWITCH)

    repeated = {"action": "append", "default": []}
    add_to("train impute outliers", "--drop", "leave a column out", "COLUMN", **repeated)
    add_to("train outliers", "--text", "read it as categories", "COLUMN", **repeated)
    add_to("predict transform outliers", "--keep", "copy it to the output", "COLUMN", **repeated)
    for name in ("train", "evaluate"):
        one = commands[name].add_mutually_exclusive_group().add_argument
        one("--target", metavar="COLUMN", help="the column to predict: a name, or a number from 0")
        one("--labels", type=Path, metavar="FILE", help="a file of targets, one for each row")

    add = partial(add_to, "train")
    add("--context", "a column that a conditional RBM is given", "COLUMN", **repeated)
    add("--model", "default: chosen from the target; rbm if there is none", choices=ESTIMATORS)
    add(
        "--identity",
        "from which sequences share a weight (0.9)",
        "FRACTION",
        type=float,
        default=0.9,
    )
    add("--holdout", "of rows kept for scoring (0.1)", "FRACTION", type=float, default=0.1)
    add("--layers", "units in each hidden layer", "N,N", type=_sizes)
    count("train", "--epochs", "passes over the data")
    add("--set", "any argument of the estimator", "NAME=VALUE", type=_setting, **repeated)
    add("--checkpoint", "save progress there after each epoch", "FILE", type=Path)
    flag("train", "--resume", "go on from the checkpoint, if there is one")
    flag("train", "--distributed", "share the rows among the ranks of mpiexec")

    count("sample", "-n --rows", "default: 10", default=10)
    count("sample", "--steps", "of each chain (default: 1000)")
    add_to(
        "sample",
        "--clamp",
        "hold a column at a value",
        "COLUMN=VALUE",
        type=_assignment,
        **repeated,
    )

    add_to("train export", "-o --output", "the file to write", "FILE", type=Path, required=True)
    formats = ".csv, .tsv, .parquet, .npy or, for samples, .fasta (default: CSV on stdout)"
    add_to("predict transform sample impute outliers", "-o --output", formats, "FILE", type=Path)
    count("demo train outliers", "--seed", "default: 0", default=0)
    count("sample impute", "--seed", "makes draws repeatable")
    flag("predict", "--probabilities", "of each class")
    flag("impute", "--draw", "draws instead of means")
    count("outliers", "-n --rows", "list only so many (default: all)")
    flag("export", "--transform", "give the top hidden layer, not predictions")

    every = " ".join(commands)
    count(every, "--jobs", "threads (default: all cores)")
    flag(every, "--json", "print the result as JSON")
    flag(every, "-q --quiet", "show no progress")


def parse(arguments: list[str] | None) -> argparse.Namespace:
    """Read the command line. Its `run` is the command's function."""
    # No abbreviations, since a new flag would break one.
    description = "Restricted Boltzmann machines and deep belief nets."
    parser = _Parser(prog="dbn", allow_abbrev=False, description=description)
    parser.add_argument("--version", action="version", version=f"dbncore {VERSION}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for run in COMMANDS:
        summary = run.__doc__
        command = subparsers.add_parser(
            run.__name__, help=summary, description=summary, allow_abbrev=False
        )
        command.set_defaults(run=run)
    _add_flags(subparsers.choices)
    return parser.parse_args(arguments)
