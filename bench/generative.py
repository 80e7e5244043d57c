"""The deep auto-encoder, and the speed of the chains."""

import functools

from common import CORES, interleave, load_binarised_mnist, median, report, run_parts, seconds

import dbn


def autoencoder() -> None:
    """784-1000-500-250-30 on MNIST, with nothing else set."""
    X, _, X_test, _ = dbn.datasets.load_mnist()
    model = dbn.DeepAutoencoder((1000, 500, 250, 30), random_state=0)
    took = seconds(lambda: model.fit(X))
    error = (((model.reconstruct(X_test) - X_test) / 255) ** 2).sum(axis=1).mean()
    report(
        "autoencoder",
        [
            {
                "test squared error an image": f"{error:.2f}",
                "epochs": model.n_iter_,
                "seconds": f"{took:.0f}",
            }
        ],
    )


def speed() -> None:
    """100 chains for 1,000 steps on a 784x500 RBM, beside PyTorch."""
    import torch
    import torch_peer

    X = load_binarised_mnist()[0]
    model, rows = dbn.RBM(500, n_epochs=3, random_state=0).fit(X), []
    pair = (lambda: model.gibbs(X[:100], 1000), lambda: torch_peer.gibbs(model, X[:100], 1000))
    for threads in sorted({1, CORES}):
        torch.set_num_threads(threads)
        model.set_params(n_jobs=threads)
        own, peer = interleave(
            {work: functools.partial(seconds, work) for work in pair}, 3
        ).values()
        rows.append({"threads": threads, "dbn, seconds": median(own, 2)})
        rows[-1] |= {"PyTorch, seconds": median(peer, 2), "speed-up": median(peer / own)}
    report("chains", rows)


if __name__ == "__main__":
    run_parts(autoencoder, speed)
