"""From the tables people have to the units a model sees, and back."""

from .choosing import Visible, choose_encoders, common_encoder, given_encoders, shared_codes
from .columns import (
    Kind,
    Level,
    LevelCodes,
    as_frame,
    has_zone,
    kind_of,
    series_of,
    to_numbers,
    to_times,
)
from .dataset import Dataset, Fold
from .encoders import ENCODERS, are_heavy_tailed
from .encoding import Encoding
from .filling import as_series, cell_type_of, filled_column, from_numbers, with_missing_filled
from .fitting import fit_encoding
from .profile import Profile, Summary, summarise
from .reading import Inputs, fix_classes, read_dataset
from .rows import in_batches, shuffled, subsample
from .table import INFREQUENT, MAX_LEVELS, Levels, Table, column_number, read_table
from .targets import Loss, Supervision, by_class, class_numbers, read_labels, require_target
