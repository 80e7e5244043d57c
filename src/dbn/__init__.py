"""Restricted Boltzmann machines and deep belief networks as scikit-learn estimators."""

from dbn import _base, datasets, plot
from dbn._base.callbacks import Checkpoint
from dbn._boltzmann.estimator import DBM
from dbn._conditional.estimator import ConditionalRBM
from dbn._deep.autoencoder import DeepAutoencoder
from dbn._deep.belief_network import DBN
from dbn._installation import VERSION as __version__
from dbn._installation import show_config
from dbn._io.model_file import CLASSES as _CLASSES
from dbn._options import (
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
from dbn._persistence import export_onnx, load, save
from dbn._rbm import RBM, Diagnosis, LogPartition, UnreliableEstimateWarning
from dbn._supervised.classifier import DBNClassifier
from dbn._supervised.regressor import DBNRegressor
from dbn._tabular.imputer import RBMImputer
from dbn._tabular.outlier_detector import RBMOutlierDetector
from dbn._tabular.synthesizer import RBMSynthesizer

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
