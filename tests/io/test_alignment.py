import gzip
from os import environ

import pytest

from dbn.datasets import query_positions, read_alignment

EXPECTED = {"one": "MK-LW", "two": "MRELW", "three": "-KEL-"}
STOCKHOLM = "# STOCKHOLM 1.0\n#=GF ID test\n"
SAME = {
    "plain.fasta": ">one a remark\nMK-LW\n>two\nMRELW\n>three\n-KEL-\n",
    "windows.fa": "\ufeff\r\n>one\r\nMK-\r\nLW \r\n\r\n>two\r\nMRELW\r\n>three\r\n-KEL-",
    "lower.afa": ">one\nmk-lw\n>two\nmrelw\n>three\n-kel-\n",
    "masked.fa": ">one\nmk-LW\n>two\nMRELW\n>three\n.KEL.\n",
    "inserts.a2m": ">one\nMK..-LW\n>two\nMRaaELW\n>three\n-Kc.EL-\n",
    "inserts.a3m": "#5 1\n>ss_pred\nCCHHC\n>one\nMK-LW\n>two\nMRaaELW\n>three\n-KcEL-\n",
    "dotless.fasta": ">one\nMK-LW\n>two\nMRaaELW\n>three\n-KcEL-\n",
    "pfam.fasta": ">one\nMK---LW\n>two\nMRaaELW\n>three\n-Kc-EL-\n",
    "seed.sto": STOCKHOLM + "one MK.\ntwo MRE\nthree .KE\n\none LW\ntwo LW\nthree L.\n//\n",
    "full.sto": STOCKHOLM + "one MK..-LW\ntwo MRaaELW\nthree -Kc.EL-\n#=GR one SS HH..HHH\n//\n",
    "marked.txt": STOCKHOLM + "one MK---LW\ntwo MRAAELW\nthree -KC-EL-\n#=GC RF xx..xxx\n//\n",
}


def read(folder, text, name="a.fasta", **options):
    contents = text.encode()
    (folder / name).write_bytes(gzip.compress(contents) if name.endswith(".gz") else contents)
    return read_alignment(folder / name, **options)


def sequences(frame):
    return {name: "".join(row.astype(object).fillna("?")) for name, row in frame.iterrows()}


@pytest.mark.filterwarnings("ignore:Leaving out 2 columns of insertions")
@pytest.mark.parametrize("packing", ["", ".gz"])
@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_match_columns_with_the_whole_alphabet(tmp_path, name, packing):
    frame = read(tmp_path, SAME[name], name + packing)
    assert sequences(frame) == EXPECTED
    assert list(frame.columns) == [0, 1, 2, 3, 4]
    assert {"".join(dtype.categories) for dtype in frame.dtypes} == {"ACDEFGHIKLMNPQRSTVWY-"}


def test_nucleotides_and_unknown_letters(tmp_path):
    assert "".join(read(tmp_path, ">a\nACGU\n")[0].cat.categories) == "ACGU-"
    assert len(read(tmp_path, ">a\nACGT\n", alphabet="protein")[0].cat.categories) == 21
    with pytest.warns(UserWarning, match=r"2 letters outside the dna alphabet \(N\)"):
        assert sequences(read(tmp_path, ">a\nACNNT\n")) == {"a": "AC??T"}
    with pytest.warns(UserWarning, match=r"protein alphabet \(\*, X\)"):
        assert sequences(read(tmp_path, ">a\nMXL*\n")) == {"a": "M?L?"}


def test_lists_of_strings_and_alphabets_of_ones_own():
    assert sequences(read_alignment(["ACGT", "ac-t"], alphabet="rna")) == {"0": "ACGU", "1": "AC-U"}
    frame = read_alignment(["01N", "1-0"], alphabet="01N")
    assert sequences(frame) == {"0": "01N", "1": "1-0"}
    assert list(frame[0].cat.categories) == list("01N-")
    for wrong in ("protien", "AAB"):
        with pytest.raises(ValueError, match="alphabet must be"):
            read_alignment(["AB"], alphabet=wrong)


@pytest.mark.filterwarnings("ignore:Leaving out 2 columns of insertions")
@pytest.mark.parametrize("other", ["MRELW", "MR..ELW"], ids=["a3m", "a2m"])
def test_sites_are_mapped_to_the_positions_of_the_query(other):
    assert query_positions(["MKaa-LW", other]).fillna(0).tolist() == [1, 2, 0, 5, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "neither"),
        ("a,b\n1,2\n", "neither"),
        (">a\n", "'a' has 0 sites"),
        (">a\nMKL\n>b\nMK\n>c\nMKL\n", "'b' has 2 sites and others have 3. Align"),
        (">a\nmkl\n>b\nmk\n>c\nmkl\n", "'b' has 2 sites"),
        (">a\nMK1\n", "'a' holds '1'"),
        (STOCKHOLM + "one MK\n", "cut short"),
        (2 * SAME["seed.sto"], "nor one Stockholm"),
    ],
)
def test_what_is_no_alignment_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"a\.fasta.*{message}"):
        read(tmp_path, text)


@pytest.mark.usefixtures("real_data")
def test_the_kunitz_domain():
    path = f"{environ['DBN_DATA']}/proteins/kunitz.fasta.gz"
    frame = read_alignment(path)
    assert frame.shape == (11819, 53)
    with gzip.open(path, "rt") as file:
        assert list(map("".join, frame.to_numpy())) == file.read().split()[1::2]
