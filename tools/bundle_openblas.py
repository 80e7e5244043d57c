"""Copy OpenBLAS out of scipy-openblas32 for the wheel, under names that clash with nobody's.

SciPy ships a build with the same ``scipy_`` symbols. Left alone, whichever loaded first could take
over the other's calls.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path


def main(library: Path, licence: Path) -> None:
    """Write the renamed library and its licence."""
    shipped = {file.name: Path(file.locate()) for file in files("scipy-openblas32") or ()}
    shutil.copyfile(shipped["libscipy_openblas.so"], library)
    shutil.copyfile(shipped["LICENSE.txt"], licence)
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    with tempfile.NamedTemporaryFile("w") as renames:
        names = re.findall(r" scipy_(\w+)$", listing, re.MULTILINE)
        renames.writelines(f"scipy_{name} dbn_{name}\n" for name in names)
        renames.flush()
        # patchelf cannot do both in one call.
        subprocess.check_call(["patchelf", "--rename-dynamic-symbols", renames.name, library])
    subprocess.check_call(["patchelf", "--set-soname", library.name, library])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
