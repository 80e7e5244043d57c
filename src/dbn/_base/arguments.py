"""An estimator's arguments are declared as fields, and described where they are declared."""

import inspect
import re
from dataclasses import dataclass, field
from typing import dataclass_transform

ATTRIBUTES = """
Attributes
----------
visible_ : str or list of str
    The unit type of the columns, or of each column if they differ. A predictor may also say
    "piecewise", "time" or "ignored".
history_ : list of dict
    A record of each epoch: "stage", "epoch", "loss" and "seconds", and where they apply
    "validation_loss", "validation_score", "training_score", "jump_rate", "swap_rates",
    "rate_factor", "share_at_limit", "linear_share" and "revived". An RBM's
    "loss" is a squared reconstruction error. Its scores are quick estimates of the log-likelihood,
    made ten times in a fit.
n_iter_ : int
    Epochs run in the last stage.
n_features_in_, feature_names_in_
    As in scikit-learn.
"""
HEADING = "\n\nParameters\n----------\n"


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
class Arguments:
    """The fields of each of our subclasses join those that it inherits in its constructor."""

    def __init_subclass__(cls, **options: object) -> None:
        if cls.__module__.startswith("dbn.") and inspect.get_annotations(cls):
            dataclass(eq=False, repr=False, kw_only=True)(cls)
        super().__init_subclass__(**options)


def document(estimator: type) -> None:
    """Give a class's docstring all its constructor's arguments, and the fitted attributes."""
    descriptions: dict[str, str] = {}
    for base in reversed(estimator.__mro__):
        summary, _, section = inspect.cleandoc(base.__doc__ or "").partition(HEADING)
        descriptions |= re.findall(r"^(\w+)\n((?:    .*\n)+)", section + "\n", re.MULTILINE)
    entries = (
        f"{name} : default={parameter.default!r}\n{descriptions.get(name, '')}"
        for name, parameter in inspect.signature(estimator).parameters.items()
    )
    estimator.__doc__ = summary + HEADING + "".join(entries) + ATTRIBUTES
