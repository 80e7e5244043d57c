"""Search settings on a Dask cluster. Give `Client` a scheduler's address to use a real one."""

import joblib
from distributed import Client
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

import dbn

if __name__ == "__main__":
    model = dbn.DBNClassifier(n_epochs=10, n_jobs=1, random_state=0)
    search = GridSearchCV(model, {"hidden_layer_sizes": [(4,), (64, 64)]}, cv=3, n_jobs=-1)
    with Client(n_workers=2, dashboard_address=None), joblib.parallel_config("dask"):
        search.fit(*load_digits(return_X_y=True))
    print(f"{search.best_params_}: {search.best_score_:.3f}")
