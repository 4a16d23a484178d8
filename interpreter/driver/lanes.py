"""Lanes: the ways to reach workers. Each is an executor that is given one task at a time."""

from __future__ import annotations

import warnings
from concurrent.futures import BrokenExecutor, Executor
from contextlib import suppress
from typing import Any

from ...stdlib.errors import LambethWarning
from .processes import Process, cores
from .worker import forget


class Lane:
    """A local process."""

    pinned = True
    """Whether every task goes to the same worker, for as long as that lives."""

    def __init__(self) -> None:
        self.executor: Executor = Process()

    def mend(self, error: BaseException | None) -> None:
        """Its worker has died, or is not the one that it was."""
        if error:
            self.executor.shutdown()
            self.executor = Process()

    def close(self, key: str) -> None:
        self.executor.shutdown()


class Borrowed(Lane):
    """A place in the user's executor, which may hand a task to any of its workers."""

    def __init__(self, executor: Executor) -> None:
        self.executor, self.pinned = executor, False

    def mend(self, error: BaseException | None) -> None:
        if self.pinned:
            super().mend(error)
        elif isinstance(error, BrokenExecutor):
            message = "the executor broke when a worker died, so local processes do the rest"
            warnings.warn(message, LambethWarning, stacklevel=1)
            self.executor, self.pinned = Process(), True

    def close(self, key: str) -> None:
        if self.pinned:
            super().close(key)
        else:
            with suppress(RuntimeError):
                self.executor.submit(forget, key)


class DaskLane(Lane):
    """One worker of a Dask cluster. `fellows` are the lanes that it shares the cluster with."""

    def __init__(self, client: Any, fellows: list[DaskLane], addresses: list[str]) -> None:
        self.client, self.fellows = client, fellows
        self.choose(addresses)

    def choose(self, addresses: list[str]) -> None:
        taken = [lane.address for lane in self.fellows]
        self.address: str | None = min(addresses, key=taken.count, default=None)
        preference = {"workers": [self.address], "allow_other_workers": True}
        self.executor = self.client.get_executor(pure=False, **(preference if addresses else {}))

    def mend(self, error: BaseException | None) -> None:
        if self.address not in (addresses := [*self.client.nthreads()]):
            self.choose(addresses)

    def close(self, key: str) -> None:
        from distributed import fire_and_forget

        if self.client.status == "running":
            self.executor.shutdown(wait=False)
            where = {"workers": [self.address], "allow_other_workers": True} if self.address else {}
            fire_and_forget(self.client.submit(forget, key, pure=False, **where))  # type: ignore[no-untyped-call]


def open_lanes(lanes: list[Any], executor: Any, workers: int | None, most: int) -> None:
    """Fill a list with at most `most` lanes, so that its owner can close them whatever happens."""
    if hasattr(executor, "get_executor"):
        addresses = [*executor.nthreads()]
        for _ in range(min(workers or len(addresses) or cores(), most)):
            lanes.append(DaskLane(executor, lanes, addresses))
        return
    for _ in range(min(workers or getattr(executor, "_max_workers", None) or cores(), most)):
        lanes.append(Lane() if executor is None else Borrowed(executor))
