"""The commands and their flags."""

import argparse
import ast
from pathlib import Path
from typing import NoReturn

from dbn._files.formats import SUFFIXES
from dbn._installation import VERSION

MODELS = (
    "classifier",
    "regressor",
    "rbm",
    "dbn",
    "autoencoder",
    "synthesizer",
    "imputer",
    "detector",
)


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


def _add_data(command: argparse.ArgumentParser) -> None:
    command.add_argument("data", type=Path, help="CSV, Excel, Parquet, NumPy, FASTA and more")
    add, switch = command.add_argument_group("reading").add_argument, argparse.BooleanOptionalAction
    add(
        "--format",
        choices=SUFFIXES,
        metavar="NAME",
        help=f"{', '.join(SUFFIXES)} (default: by name)",
    )
    add("--sheet", metavar="NAME", help="of a workbook that has several")
    add("--header", action=switch, help="whether a row names the columns")
    add("--units-row", action=switch, help="whether to skip the row under the header")
    add("--separator", type=_separator, help="between cells (default: found from the file)")
    add("--quotes", action=switch, help='whether " encloses cells, or is a mark like any other')
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=["dmy", "mdy", "ymd"], help="the order in dates such as 01/02/03")
    add("--encoding", default="utf-8-sig", help="of the text (default: UTF-8)")


def _add_target(command: argparse.ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group().add_argument
    add("--target", metavar="COLUMN", help="the column to predict: a name, or a number from 0")
    add("--labels", type=Path, metavar="FILE", help="a file of targets, one for each row")


def _add_training(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="the file to write")
    add("--model", choices=MODELS, help="default: chosen from the target; rbm if there is none")
    add(
        "--identity",
        type=float,
        default=0.9,
        metavar="SHARE",
        help="from which aligned sequences share a weight (0.9)",
    )
    add(
        "--holdout", type=float, default=0.1, metavar="SHARE", help="of rows kept for scoring (0.1)"
    )
    add("--layers", type=_sizes, metavar="N,N", help="units in each hidden layer")
    add("--epochs", type=int, metavar="N", help="passes over the data")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any argument of the estimator, such as optimizer=tonga",
    )
    add("--checkpoint", type=Path, metavar="FILE", help="save progress there after each epoch")
    add("--resume", action="store_true", help="go on from the checkpoint, if there is one")
    add("--distributed", action="store_true", help="share the rows among the ranks of mpiexec")


def parse(arguments: list[str] | None) -> argparse.Namespace:
    """Read the command line."""
    # No abbreviations, since a new flag would break one.
    parser = _Parser(
        prog="dbn",
        allow_abbrev=False,
        description="Restricted Boltzmann machines and deep belief nets.",
    )
    parser.add_argument("--version", action="version", version=f"dbncore {VERSION}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    summaries = {
        "demo": "train on handwritten digits and print the test error",
        "train": "train a model on a table and save it",
        "predict": "predict the target of each row",
        "evaluate": "score a model on a table",
        "transform": "write each row's top hidden layer",
        "sample": "draw new rows from a model trained without a target",
        "impute": "fill in a table's empty cells",
        "outliers": "list a table's rows, the oddest first",
        "export": "write a model as an ONNX graph",
        "info": "describe a model, or this installation",
    }
    commands = {
        name: subparsers.add_parser(
            name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False
        )
        for name, summary in summaries.items()
    }
    commands["demo"].add_argument(
        "data_set", nargs="?", choices=["digits", "mnist"], default="digits"
    )
    commands["demo"].add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    commands["info"].add_argument("model_file", type=Path, nargs="?", metavar="model")
    for name in ("predict", "evaluate", "transform", "sample", "impute", "export"):
        commands[name].add_argument("model_file", type=Path, metavar="model")
    commands["outliers"].add_argument(
        "model_file", type=Path, nargs="?", metavar="model", help="default: fit one to the data"
    )
    for name in ("train", "predict", "evaluate", "transform", "impute", "outliers"):
        _add_data(commands[name])
    for name in ("train", "impute", "outliers"):
        commands[name].add_argument(
            "--drop", action="append", default=[], metavar="COLUMN", help="leave a column out"
        )
    for name in ("train", "outliers"):
        commands[name].add_argument(
            "--text", action="append", default=[], metavar="COLUMN", help="read it as categories"
        )
    for name in ("train", "evaluate"):
        _add_target(commands[name])
    _add_training(commands["train"])
    for name in ("predict", "transform", "sample", "impute", "outliers"):
        commands[name].add_argument(
            "-o",
            "--output",
            type=Path,
            help=".csv, .tsv, .parquet, .npy or, for samples, .fasta (default: CSV on stdout)",
        )
    for name in ("predict", "transform", "outliers"):
        commands[name].add_argument(
            "--keep", action="append", default=[], metavar="COLUMN", help="copy it to the output"
        )
    for name in ("sample", "impute"):
        commands[name].add_argument("--seed", type=int, metavar="N", help="makes draws repeatable")
    commands["predict"].add_argument("--probabilities", action="store_true", help="of each class")
    commands["impute"].add_argument("--draw", action="store_true", help="draws instead of means")
    add = commands["outliers"].add_argument
    add("-n", "--rows", type=int, metavar="N", help="list only so many (default: all)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add = commands["export"].add_argument
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the .onnx file to write")
    add("--transform", action="store_true", help="give the top hidden layer, not predictions")
    add = commands["sample"].add_argument
    add("-n", "--rows", type=int, default=10, metavar="N", help="default: 10")
    add("--steps", type=int, metavar="N", help="of each chain (default: 1000)")
    add("--clamp", type=_assignment, action="append", default=[], metavar="COLUMN=VALUE")
    for command in commands.values():
        command.add_argument("--jobs", type=int, metavar="N", help="threads (default: all cores)")
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    return parser.parse_args(arguments)
