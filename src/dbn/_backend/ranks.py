"""The processes that train one model: this one alone, or the ranks of an MPI communicator."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from dbn._options import Cluster
from dbn._types import Array, ArrayLike, T, Tree

from .layer import Layer, Layers
from .threads import affinity, sharing_cores

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm, Request

Comm: TypeAlias = "Intracomm | Cluster | None"
EACH_RANKS_OWN = ("random_state", "verbose", "n_jobs", "callbacks")
_ADDRESS = re.compile(" at 0x[0-9a-f]+")


class Ranks:
    """A single process. Every method is what `MpiRanks` does when there is nobody else."""

    rank, size, period = 0, 1, 2**62  # so an epoch has one exchange, at its end

    def gather(self, value: T) -> list[T]:
        """Return every rank's value, on every rank."""
        return [value]

    def sum(self, own: ArrayLike) -> Array:
        """Add up every rank's array."""
        return np.sum(self.gather(own), axis=0)

    def stack(self, own: Array) -> Array:
        """Join every rank's rows."""
        return np.concatenate(self.gather(own))

    @contextmanager
    def together(self) -> Iterator[None]:
        """Make an error on any rank an error on all of them."""
        yield

    def agree(self, settings: Tree) -> None:
        """Refuse settings that differ between ranks, which would then wait for different things."""

    def is_exchanging(self) -> bool:
        """Move along any average that is travelling, and tell whether one still is."""
        return False

    def average(self, layers: Layers, fraction: float, last: bool) -> None:
        """Move the ranks' parameters to their mean, in which this rank weighs `fraction`."""

    def adopt(self, arrays: list[Array]) -> None:
        """Overwrite arrays with the first rank's."""


class _FailedElsewhereError(RuntimeError):
    pass


class MpiRanks(Ranks):
    """Every exchange opens with a `gather`, which is also where a failed rank reports.

    So whatever the others are about to do, a failed rank's report meets it and nobody hangs.
    """

    def __init__(self, cluster: Cluster) -> None:
        from mpi4py import MPI

        self.comm, self.period, self.in_place = cluster.comm, cluster.period, MPI.IN_PLACE
        self.rank, self.size = self.comm.Get_rank(), self.comm.Get_size()
        host, cpus = MPI.Get_processor_name(), affinity()
        places = self.comm.allgather((host, cpus))
        self.n_sharing = sum(
            host == other and (not cpus or bool(cpus & its)) for other, its in places
        )
        several_hosts = any(host != other for other, _ in places)
        self.overlap = several_hosts if cluster.overlap is None else cluster.overlap
        self.in_flight: list[tuple[Request, Layer, Array, Array]] = []

    def gather(self, value: T) -> list[T]:
        reports = self.comm.allgather((None, value))
        for rank, (failure, _) in enumerate(reports):
            if failure:
                raise _FailedElsewhereError(f"Rank {rank} failed: {failure}")
        return [value for _, value in reports]

    @contextmanager
    def together(self) -> Iterator[None]:
        try:
            with sharing_cores(self.n_sharing):
                yield
            self.gather(None)
        except _FailedElsewhereError as error:
            raise RuntimeError(str(error)) from None
        except BaseException as error:
            self.comm.allgather((f"{type(error).__name__}: {error}", None))
            raise
        finally:
            self._land()

    def agree(self, settings: Tree) -> None:
        words = {name: _ADDRESS.sub("", repr(value)) for name, value in settings.items()}
        first, *others = self.gather(words)
        for rank, other in enumerate(others, 1):
            for name in sorted(first.keys() | other.keys()):
                if name not in EACH_RANKS_OWN and first.get(name) != other.get(name):
                    raise ValueError(
                        f"The ranks differ in their settings: {name} is {first.get(name)} on "
                        f"rank 0 and {other.get(name)} on rank {rank}. Give them all the same."
                    )

    def is_exchanging(self) -> bool:
        # MPI moves a transfer only from inside its own calls.
        return not all([request.Test() for request, *_ in self.in_flight])  # noqa: C419

    def _land(self) -> None:
        """Apply the average that was travelling, keeping the progress made since it left."""
        for request, layer, sent, mean in self.in_flight:
            request.Wait()
            layer.buffer += mean - sent
        self.in_flight = []

    def average(self, layers: Layers, fraction: float, last: bool) -> None:
        self.gather(None)
        self._land()
        for layer in layers:
            if self.overlap and not last:
                mean = layer.buffer * fraction
                self.in_flight.append(
                    (self.comm.Iallreduce(self.in_place, mean), layer, layer.buffer.copy(), mean)
                )
            else:
                layer.buffer *= fraction
                self.comm.Allreduce(self.in_place, layer.buffer)

    def adopt(self, arrays: list[Array]) -> None:
        if len({tuple(sizes) for sizes in self.gather([array.size for array in arrays])}) > 1:
            raise ValueError(
                "The ranks differ in their settings or in n_jobs; give them all the same."
            )
        for array in arrays:
            self.comm.Bcast(array)


def ranks_of(comm: Comm) -> Ranks:
    """Read the `comm` argument of ``fit``."""
    if comm is None:
        return Ranks()
    return MpiRanks(comm if isinstance(comm, Cluster) else Cluster(comm))
