"""What every estimator shares."""

from .arguments import Arguments, document
from .estimator import Estimator
from .model import Config, Model
from .saving import restored_encoding, saved_encoding
from .settings import MISSING_POLICIES, Settings
from .unsupervised import Unsupervised, new_unsupervised_state, read_codes
