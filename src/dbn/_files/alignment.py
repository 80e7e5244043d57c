"""Reads a multiple sequence alignment: FASTA, A2M, A3M or Stockholm."""

import gzip
import io
import re
import string
import warnings
import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dbn._files.formats import open_input, suffix_of

ALPHABETS = {"protein": "ACDEFGHIKLMNPQRSTVWY-", "dna": "ACGT-", "rna": "ACGU-"}
LEAST_NUCLEOTIDE_SHARE = 0.9
_NO_INSERTIONS = str.maketrans("", "", string.ascii_lowercase + ".")


class Letters(NamedTuple):
    """Aligned sequences."""

    names: list[str]
    codes: np.ndarray  # (n_sequences, n_sites) uint8 positions in the alphabet
    alphabet: str


def _records(text: str) -> tuple[list[str], list[str], str | None]:
    """Return the names, the sequences and any line that marks a Stockholm file's match columns."""
    try:
        from Bio import AlignIO
        from Bio.SeqIO.FastaIO import SimpleFastaParser
    except ImportError as error:
        raise ImportError("Reading alignments needs Biopython: pip install biopython") from error
    if text.startswith("# STOCKHOLM"):
        if not text.endswith("//"):
            raise ValueError("it does not end with //, so it is cut short")
        found = AlignIO.read(io.StringIO(text), "stockholm")  # type: ignore[no-untyped-call]
        marks = found.column_annotations.get("reference_annotation")
        return [record.id for record in found], [str(record.seq) for record in found], marks
    if not re.match(r"(?:[#;].*\s+)*>", text):
        raise ValueError("it starts with neither a FASTA >name nor # STOCKHOLM")
    pairs = list(SimpleFastaParser(io.StringIO(text)))  # type: ignore[no-untyped-call]
    # HH-suite puts lines of secondary structure among the sequences.
    pairs = [pair for pair in pairs if not re.match(r"(ss|sa)_(pred|conf|dssp)\b", pair[0])]
    return [(title.split() or [""])[0] for title, _ in pairs], [row for _, row in pairs], None


def _grid(names: list[str], sequences: list[str]) -> np.ndarray:
    """Return the characters as (n_sequences, n_columns) bytes."""
    ((usual, _),) = Counter(map(len, sequences)).most_common(1)
    for name, sequence in zip(names, sequences, strict=True):
        if odd := re.search(r"[^-A-Za-z.~*?]", sequence):
            raise ValueError(f"sequence {name!r} holds {odd[0]!r}, which is no residue or gap")
        if len(sequence) != usual:
            raise ValueError(
                f"sequence {name!r} has {len(sequence)} sites and others have {usual}. Align the "
                "sequences first, as with MAFFT or hmmalign"
            )
    return np.frombuffer("".join(sequences).encode(), np.uint8).reshape(len(names), usual)


def _among(grid: np.ndarray, characters: str) -> np.ndarray:
    return np.asarray(np.isin(np.arange(256), list(characters.encode()))[grid])


def _match_columns(names: list[str], sequences: list[str], marks: str | None) -> np.ndarray:
    """Return the grid without the columns that hold only insertions."""
    if len(set(map(len, sequences))) > 1:
        matched = [sequence.translate(_NO_INSERTIONS) for sequence in sequences]
        return _grid(names, matched if matched[0] else sequences)
    grid = _grid(names, sequences)
    upper = _among(grid, string.ascii_uppercase).any(axis=0)
    lower = _among(grid, string.ascii_lowercase).any(axis=0)
    if marks:
        inserted = np.array([mark in ".-_~" for mark in marks])
    elif upper.any() and not (upper & lower).any():
        inserted = np.asarray(lower | _among(grid, ".").all(axis=0))
    else:  # all in lower case, or masked here and there: the case marks no insertions
        return grid
    if inserted.any():
        warnings.warn(f"Leaving out {inserted.sum()} columns of insertions.", stacklevel=4)
    return grid[:, ~inserted]


def _likeliest_alphabet(counts: Counter[str]) -> str:
    n_letters = sum(counts[letter] for letter in string.ascii_uppercase if letter != "N")
    if sum(counts[letter] for letter in "ACGTU") < LEAST_NUCLEOTIDE_SHARE * n_letters:
        return "protein"
    return "rna" if counts["U"] > counts["T"] else "dna"


def _coded(names: list[str], grid: np.ndarray, kind: str) -> Letters:
    characters, counts = bytes(range(256)).upper().decode("latin-1"), Counter[str]()
    for character, count in zip(characters, np.bincount(grid.ravel()).tolist(), strict=False):
        counts[character] += count
    kind = _likeliest_alphabet(counts) if kind == "auto" else kind
    alphabet = ALPHABETS[kind]
    codes = {letter: code for code, letter in enumerate(alphabet)}
    if kind != "protein":
        codes["T"] = codes["U"] = 3
    if unknown := {c: n for c, n in counts.items() if n and c not in codes and c not in ".~"}:
        warnings.warn(
            f"Reading {sum(unknown.values())} letters outside the {kind} alphabet "
            f"({', '.join(unknown)}) as gaps.",
            stacklevel=4,
        )
    table = np.array([codes.get(character, codes["-"]) for character in characters], np.uint8)
    return Letters(names, table[grid], alphabet)


def read_letters(path: Path, kind: str = "auto") -> Letters:
    """Read an alignment's match columns. `kind` is "auto" or a key of ALPHABETS."""
    try:
        # Only a description can hold other than ASCII, so its encoding does not matter.
        with io.TextIOWrapper(open_input(path), "utf-8-sig", "replace") as file:
            names, sequences, marks = _records(file.read().strip())
        if suffix_of(path) in (".a2m", ".a3m"):
            sequences = [sequence.translate(_NO_INSERTIONS) for sequence in sequences]
        if not names or not (grid := _match_columns(names, sequences, marks)).size:
            raise ValueError("it has no aligned sites")
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"Cannot read {path} as an alignment: {error}.") from None
    return _coded(names, grid, kind)
