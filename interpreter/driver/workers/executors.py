"""Lanes: the ways to reach workers. Each is an executor that is given one task at a time."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, Executor
from contextlib import suppress
from typing import Any

from ....stdlib.errors import LambethWarning
from .subprocess_executor import SubprocessExecutor, cores
from .worker import forget


class Lane:
    """A local process."""

    pinned = True
    """Whether every task goes to the same worker, for as long as that lives."""

    address: str | None = None

    def __init__(self) -> None:
        self.executor: Executor = SubprocessExecutor()

    def mend(self, error: BaseException) -> None:
        """Its worker has died."""
        self.executor.shutdown()
        self.executor = SubprocessExecutor()

    @classmethod
    def stranded(cls, lanes: Mapping[Any, Any]) -> list[Any]:
        """Of some lanes, each with its task's address, those whose worker has died in silence."""
        return []

    def close(self, key: str) -> None:
        self.executor.shutdown()


class BorrowedLane(Lane):
    """A place in the user's executor, which may hand a task to any of its workers."""

    def __init__(self, executor: Executor) -> None:
        self.executor, self.pinned = executor, False

    def mend(self, error: BaseException) -> None:
        if self.pinned:
            super().mend(error)
        elif isinstance(error, BrokenExecutor):
            message = "the executor broke when a worker died, so local processes do the rest"
            warnings.warn(message, LambethWarning, stacklevel=1)
            self.executor, self.pinned = SubprocessExecutor(), True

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
        self.where: dict[str, Any] = {}
        self.used: list[Executor] = []
        self.choose(addresses)

    def choose(self, addresses: list[str]) -> None:
        """The least used worker, and its own among equals."""
        taken = [lane.address for lane in self.fellows if lane is not self]
        best = min(addresses, key=lambda at: (taken.count(at), at != self.address), default=None)
        if best != self.address or not self.used:
            self.address, self.where = best, {"workers": [best]} if best else {}
            self.executor = self.client.get_executor(pure=False, **self.where)
            self.used.append(self.executor)

    def mend(self, error: BaseException) -> None:
        self.choose([*self.client.nthreads()])

    @classmethod
    def stranded(cls, lanes: Mapping[Any, Any]) -> list[Any]:
        """A task that is bound to a dead worker waits for ever. New workers are taken up too."""
        addresses = [*next(iter(lanes)).client.nthreads()]
        for lane in lanes:
            lane.choose(addresses)
        return [lane for lane, address in lanes.items() if address and address not in addresses]

    def close(self, key: str) -> None:
        from distributed import fire_and_forget

        if self.client.status == "running":
            for executor in self.used:
                executor.shutdown(wait=False)  # This cancels its tasks.
            loosely = self.where and {**self.where, "allow_other_workers": True}
            task = self.client.submit(forget, key, pure=False, **loosely)
            fire_and_forget(task)  # type: ignore[no-untyped-call]


def open_lanes(lanes: list[Any], executor: Any, workers: int | None, most: int) -> None:
    """Fill a list with at most `most` lanes, so that its owner can close them whatever happens."""
    if hasattr(executor, "get_executor"):
        addresses = [*executor.nthreads()]
        for _ in range(min(workers or len(addresses) or cores(), most)):
            lanes.append(DaskLane(executor, lanes, addresses))
        return
    for _ in range(min(workers or getattr(executor, "_max_workers", None) or cores(), most)):
        lanes.append(Lane() if executor is None else BorrowedLane(executor))
