"""Makes the estimator that the flags of dbn train ask for."""

from argparse import Namespace

from sklearn.base import BaseEstimator

import dbn

TABLE_MODELS = {
    "synthesizer": dbn.RBMSynthesizer,
    "imputer": dbn.RBMImputer,
    "detector": dbn.RBMOutlierDetector,
}
ESTIMATORS: dict[str, type] = {
    "classifier": dbn.DBNClassifier,
    "regressor": dbn.DBNRegressor,
    "rbm": dbn.RBM,
    "dbn": dbn.DBN,
    "autoencoder": dbn.DeepAutoencoder,
    **TABLE_MODELS,
}


def check_flags(options: Namespace) -> None:
    """Refuse flags that the model named, or else every model, has no use for."""
    kinds = [ESTIMATORS[options.model]] if options.model else ESTIMATORS.values()
    known = {name for kind in kinds for name in kind().get_params()}
    if unknown := [name for name, _ in options.set if name not in known]:
        raise ValueError(f"--set {unknown[0]}: the model has no such argument.")
    if options.model not in TABLE_MODELS:
        return
    for flag in ("target", "labels", "epochs", "checkpoint", "distributed"):
        if getattr(options, flag) not in (None, False):
            instead = " Use --set effort=2 to train twice as long." * (flag == "epochs")
            raise ValueError(f"--model {options.model} takes no --{flag}.{instead}")


def estimator(options: Namespace, kind: str, **settings: object) -> BaseEstimator:
    """Return an unfitted model. The flags override the given settings."""
    model = ESTIMATORS[kind](random_state=options.seed, n_jobs=options.jobs)
    known = model.get_params()
    if options.layers and "hidden_layer_sizes" in known:
        settings["hidden_layer_sizes"] = options.layers
    elif options.layers:
        settings["n_components"], *above = options.layers
        if above:
            raise ValueError("An RBM has one hidden layer. For more, pass --model dbn.")
    if options.epochs is not None:
        settings["pretrain_epochs" if kind == "dbn" else "n_epochs"] = options.epochs
    if unknown := [name for name, _ in options.set if name not in known]:
        raise ValueError(f"--set {unknown[0]}: {type(model).__name__} has no such argument.")
    model.set_params(**settings | dict(options.set))
    return model
