"""Memory and time as the rows grow, up to a memmap of over 2^31 cells."""

import multiprocessing
import re
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import HERE, interleave, median, report, run_parts, seconds

import dbn

MEMMAP_ROWS = 5_400_000


def _private_megabytes() -> float:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def peak_memory(work: Callable[[], Any]) -> tuple[float, float]:
    """Return the process's private megabytes before the work, and their peak during it."""
    readings, finished = [_private_megabytes()], threading.Event()

    def watch() -> None:
        while not finished.wait(0.002):
            readings.append(_private_megabytes())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        finished.set()
        watcher.join()
    return readings[0], max(readings)


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run a function where no earlier allocation can be reused."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def _fit(path: Path | None) -> dict[str, Any]:
    X, y, X_test, y_test = dbn.datasets.load_mnist()
    model = dbn.DBNClassifier(random_state=0)
    if path:
        X, y = np.load(path, mmap_mode="r"), np.resize(y, MEMMAP_ROWS)
        model.set_params(hidden_layer_sizes=100, pretrain_epochs=1, n_epochs=1)
    before, peak = peak_memory(lambda: model.fit(X, y))
    return {
        "uint8 rows": f"{len(X):,} ({X.nbytes / 1e9:.2f} GB{', memmap' * bool(path)})",
        "network": "-".join(map(str, [784, *map(len, model.intercepts_)])),
        "MB added by fit": f"{peak - before:.0f}",
        "peak private MB": f"{peak:.0f}",
        "test error, %": f"{100 - 100 * model.score(X_test, y_test):.2f}",
    }


def footprint() -> None:
    """Fit MNIST, and MNIST repeated to fill a 4 GB file."""
    X = dbn.datasets.load_mnist()[0]
    with tempfile.TemporaryDirectory(dir=HERE) as folder:
        path = Path(folder, "rows.npy")
        rows = np.lib.format.open_memmap(path, "w+", np.uint8, (MEMMAP_ROWS, 784))
        rows.reshape(-1, *X.shape)[:] = X
        rows.flush()
        report("memory", [in_new_process(_fit, None), in_new_process(_fit, path)], timed=False)


def scaling() -> None:
    """Time an epoch on ten times the rows."""
    X, y, _, _ = dbn.datasets.load_mnist()
    model = dbn.DBNClassifier(500, pretrain_epochs=1, n_epochs=1, batch_size=100, n_jobs=1)
    times = interleave(
        {n: lambda n=n: seconds(lambda: model.fit(X[:n], y[:n])) for n in (6000, 60000)}, 7
    )
    row = {f"seconds, {n:,} rows": median(values, 2) for n, values in times.items()}
    report("scaling", [row | {"ratio": median(times[60000] / times[6000])}])


if __name__ == "__main__":
    run_parts(footprint, scaling)
