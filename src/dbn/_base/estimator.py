"""What makes any of our estimators saveable: it says what it saves, as plain values and arrays."""

from dataclasses import fields

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from dbn._io.migration import FORMAT_VERSION, upgraded_pickle
from dbn._io.model_file import library_class
from dbn._types import Tree


class Estimator(BaseEstimator):  # type: ignore[misc]
    """A dataclass of arguments, which keeps all that a fit leaves in `_state`."""

    def _arguments(self) -> Tree:
        """Return the public estimator's arguments, whichever a subclass's constructor has."""
        return {each.name: getattr(self, each.name) for each in fields(library_class(self))}

    def _require_state(self) -> None:
        if "_state" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _saved(self) -> Tree:
        """Return `_state` as plain values, arrays and other estimators."""
        raise NotImplementedError

    def _restore(self, saved: Tree) -> None:
        """Set `_state` and the fitted attributes from that."""
        raise NotImplementedError

    def __getstate__(self) -> Tree:
        pickled = vars(self) | {"format_version": FORMAT_VERSION}
        if "_state" in pickled:
            pickled["_state"] = self._saved()
        return pickled

    def __setstate__(self, pickled: Tree) -> None:
        # Arguments added since the pickle was made take their defaults.
        self.__dict__.update(vars(library_class(self)()) | upgraded_pickle(pickled))
        if "_state" in vars(self):
            self._restore(self.__dict__.pop("_state"))
