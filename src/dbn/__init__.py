"""Restricted Boltzmann machines and deep belief networks as scikit-learn estimators."""

from . import _base, datasets, plot
from ._base.callbacks import Checkpoint
from ._boltzmann.estimator import DBM
from ._conditional.estimator import ConditionalRBM
from ._deep.autoencoder import DeepAutoencoder
from ._deep.belief_network import DBN
from ._installation import VERSION as __version__
from ._installation import show_config
from ._io.model_file import CLASSES as _CLASSES
from ._options import (
    AdaptiveDecay,
    Cluster,
    Curriculum,
    NormContinuation,
    Penalty,
    Pretraining,
    Tempering,
    Token,
    Tonga,
)
from ._persistence import export_onnx, load, save
from ._rbm import RBM, Diagnosis, LogPartition, UnreliableEstimateWarning
from ._supervised.classifier import DBNClassifier
from ._supervised.regressor import DBNRegressor
from ._tabular.imputer import RBMImputer
from ._tabular.outlier_detector import RBMOutlierDetector
from ._tabular.synthesizer import RBMSynthesizer

__all__ = [
    "DBM",
    "DBN",
    "RBM",
    "AdaptiveDecay",
    "Checkpoint",
    "Cluster",
    "ConditionalRBM",
    "Curriculum",
    "DBNClassifier",
    "DBNRegressor",
    "DeepAutoencoder",
    "Diagnosis",
    "LogPartition",
    "NormContinuation",
    "Penalty",
    "Pretraining",
    "RBMImputer",
    "RBMOutlierDetector",
    "RBMSynthesizer",
    "Tempering",
    "Token",
    "Tonga",
    "UnreliableEstimateWarning",
    "__version__",
    "datasets",
    "export_onnx",
    "load",
    "plot",
    "save",
    "show_config",
]

for _export in map(globals().get, __all__):
    if isinstance(_export, type):
        _export.__module__ = __name__  # Pickles name it, and only this one is promised to stay.
        if issubclass(_export, _base.Estimator):
            _CLASSES[_export.__name__] = _export
        if issubclass(_export, _base.Model):
            _base.document(_export)
