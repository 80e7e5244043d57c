"""``python -m dbn``."""

import sys

from dbn._cli.main import run

sys.exit(run())
