"""Chooses how each layer's weights take part in training."""

from dbn._data.dataset import Dataset
from dbn._planning.defaults import Shape
from dbn._training.state import State
from dbn._training.steps import Descent, Step


def choose_precision(
    shapes: tuple[Shape, ...], descents: list[Descent], state: State, dataset: Dataset
) -> str:
    """Resolve ``precision="auto"``."""
    return "float32"


def connect(steps: list[Step], precision: str, state: State, dataset: Dataset) -> list[Step]:
    """Return the steps with a connection named for each layer of each phase."""
    return steps
