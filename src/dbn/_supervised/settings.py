"""The arguments that the classifier and the regressor share."""

from functools import partial

import numpy as np

from dbn._base import MISSING_POLICIES
from dbn._checks import choice, flag, fraction, non_negative, one_of, or_auto, real, whole
from dbn._options import Curriculum, NormContinuation
from dbn._rbm import StackSettings
from dbn._training import hardness
from dbn._types import Auto

CONSISTENCY_IF_TRUE = 0.4


def _check_consistency(name: str, value: object) -> float:
    return CONSISTENCY_IF_TRUE if value is True else real(name, value, 0, 10)


def read_continuation(value: object) -> Curriculum | NormContinuation | None:
    """Read a predictor's `continuation`."""
    if value is None:
        return None
    if not isinstance(value, Curriculum | NormContinuation):
        is_norm = choice("continuation", value, ("norm", "curriculum")) == "norm"
        value = NormContinuation() if is_norm else Curriculum()
    hardness(value, np.arange(16) / 16)
    return value


class PredictorSettings(StackSettings):
    """The arguments of a stack under an output layer.

    Parameters
    ----------
    partial_supervision
        Weight of a supervised gradient added to the first layer's pretraining, through a temporary
        output layer. True means 1.
    dropout
        Fraction of hidden units dropped while fine-tuning.
    input_dropout
        Fraction of inputs dropped while fine-tuning.
    linear_share
        Fraction of the output that comes from a linear model, through a skip connection of two
        units for each output in every hidden layer. "auto" finds it on held-out rows of a table;
        it is 0 for images, for one network with `early_stopping`, and when training continues.
    n_members
        Networks trained side by side, whose outputs are averaged. They divide the units of each
        hidden layer. "auto" is several for a table of 100 rows or more, unless you give
        `hidden_layer_sizes`.
    consistency
        Ask for the same answer near each row, labelled or not (virtual adversarial training). The
        number is the radius, as a fraction of the usual distance between nearest rows; True is
        0.4. "auto" is 0.3 for a classifier of images with `X_unlabeled`, if held-out labels
        show that it or `propagation` helps, and otherwise 0.
    early_stopping
        Hold rows out, stop when their loss stops falling, and keep the best epoch's weights.
        "auto" does so with `X_val` and, unless the epochs are given, for an ensemble, wide sparse
        input, and 2,000 images or more. The rows also calibrate a classifier of images.
    validation_fraction
        Fraction of rows held out for `early_stopping`, or by each member. "auto" is a tenth, or of
        images a twentieth and at most 1,000.
    n_iter_no_change
        Epochs without improvement after which `early_stopping` stops.
    continuation
        "norm" or a `NormContinuation`, "curriculum" or a `Curriculum`, or None.
    """

    partial_supervision: float = 0.0
    dropout: float | Auto = "auto"
    input_dropout: float | Auto = "auto"
    linear_share: float | Auto = "auto"
    n_members: int | Auto = "auto"
    consistency: float | Auto = "auto"
    early_stopping: bool | Auto = "auto"
    validation_fraction: float | Auto = "auto"
    n_iter_no_change: int = 10
    continuation: str | Curriculum | NormContinuation | None = None

    _checks = StackSettings._checks | {
        "missing": one_of(*MISSING_POLICIES),
        "partial_supervision": non_negative,
        "dropout": or_auto(fraction),
        "input_dropout": or_auto(fraction),
        "linear_share": or_auto(partial(real, low=0, high=1, ends="[]")),
        "n_members": or_auto(partial(whole, high=64)),
        "consistency": or_auto(_check_consistency),
        "early_stopping": or_auto(flag),
        "validation_fraction": or_auto(partial(real, low=0, high=1, ends="()")),
        "n_iter_no_change": whole,
    }


class ClassifierSettings(PredictorSettings):
    """The arguments of `DBNClassifier`.

    Parameters
    ----------
    class_weight
        A weight for each class, as a dict, or "balanced".
    label_smoothing
        Fraction of each target's probability divided among all classes. "auto" is 0.05 for images,
        and one row's worth for a table.
    propagation
        Spread the labels to `X_unlabeled` over the graph of nearest rows, and train on the surer
        four fifths. "auto" does so if the graph beats the labelled rows alone on held-out labels.
    """

    class_weight: dict[object, float] | str | None = None
    label_smoothing: float | Auto = "auto"
    propagation: bool | Auto = "auto"

    _checks = PredictorSettings._checks | {
        "label_smoothing": or_auto(fraction),
        "propagation": or_auto(flag),
    }
