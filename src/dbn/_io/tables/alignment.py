"""Turns aligned sequences into a column for each site."""

import re
from statistics import mode
from typing import NamedTuple
from warnings import warn

from numpy import array, char, frombuffer, ndarray
from pandas import Categorical, DataFrame, Series

from .values import are_spelled

ALPHABETS = {"protein": "ACDEFGHIKLMNPQRSTVWY-", "dna": "ACGT-", "rna": "ACGU-"}
AMINO_ACIDS_ONLY = "BDEFHIJKLMOPQRSVWXYZ"  # of which nucleotides have under one letter in ten
INSERTION = "[a-z.]"


class Alignment(NamedTuple):
    """Sequences as they were given, with their insertions."""

    sequences: Series  # by name
    marks: str = ""  # Stockholm's line that marks the match columns
    is_a2m: bool = False  # whether lower case always means an insertion

    def sites(self) -> tuple[ndarray, ndarray]:
        """Return the letters outside insertions, and where the first had its sites."""
        sequences, marks, is_a2m = self
        matches = sequences.replace(INSERTION, "", regex=True)
        if is_a2m or (len(set(map(len, sequences))) > 1 and any(matches)):
            return _grid(matches), ~are_spelled(sequences.iloc[0], f"(?-i){INSERTION}")
        grid = _grid(sequences)
        has_upper, has_lower = char.isupper(grid).any(0), char.islower(grid).any(0)
        is_site = ~has_lower & (grid != b".").any(0)
        if marks:
            is_site = are_spelled(marks, "[^-._~]")
        elif not has_upper.any() or (has_upper & has_lower).any():
            is_site[:] = True  # all in lower case, or masked here and there
        if not all(is_site):
            warn(f"Leaving out {sum(~is_site)} columns of insertions.")
        return grid[:, is_site], is_site

    def frame(self, alphabet: str) -> DataFrame:
        """Return a column of categories for each site. A letter outside them is missing."""
        for name, sequence in self.sequences.items():
            if odd := re.search(f"[^-A-Za-z.~*?{re.escape(alphabet)}]", sequence):
                raise ValueError(f"sequence {name!r} holds {odd[0]!r}, which is no residue or gap")
        grid, _ = self.sites()
        text = re.sub("[.~]", "-", grid.tobytes().decode().upper())
        if alphabet == "auto":
            alphabet = "rna" if text.count("U") > text.count("T") else "dna"
            if sum(map(text.count, "ACGTU")) < 9 * sum(map(text.count, AMINO_ACIDS_ONLY)):
                alphabet = "protein"
        letters = ALPHABETS.get(alphabet, alphabet.replace("-", "") + "-")
        if re.fullmatch("[ACG]*[TU]-", letters):
            text = re.sub("[TU]", letters[-2], text)
        if unknown := set(text) - set(letters):
            warn(
                f"Reading {sum(map(text.count, unknown))} letters outside the {alphabet} alphabet "
                f"({', '.join(sorted(unknown))}) as missing values."
            )
        codes = char.find(letters.encode(), frombuffer(text.encode(), "S1"))
        frame = DataFrame(codes.reshape(grid.shape), self.sequences.index.rename("name"))
        return frame.apply(Categorical.from_codes, categories=list(letters))


def _grid(sequences: Series) -> ndarray:
    usual = mode(map(len, sequences))
    for name, sequence in sequences.items():
        if not 0 < len(sequence) == usual:
            raise ValueError(
                f"sequence {name!r} has {len(sequence)} sites and others have {usual}. Align "
                "the sequences first, as with MAFFT or hmmalign"
            )
    return array(sequences, "S")[:, None].view("S1")
