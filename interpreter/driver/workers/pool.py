"""The workers of one inference: sending them tasks, and sending again what gets lost."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import uuid4

from ....stdlib.errors import LambethError
from ...expander.bootstrap import EVALUATOR
from .executors import Lane, open_lanes
from .serialisation import PackedQuery
from .worker import Missing, Reply, Supplies, WorkerState, perform, this_process

TRIES = 4
"""How often a task may lose its worker. A simulator that always crashes must not loop for ever."""
WAIT_SECONDS = 0.1
CHECK_SECONDS = 1


@dataclass
class Task:
    lane: Lane
    label: Any
    packed: bytes
    patience: float
    """How long to seek the worker that has its job, before another starts the job over."""
    sent: float = field(default_factory=time.monotonic)
    losses: int = 0
    address: str | None = None
    needs_namespaces: bool = False


class WorkerPool:
    def __init__(self, shared: Any, executor: Any) -> None:
        self.parcel = PackedQuery(shared, far=executor is not None)
        self.executor = executor
        self.key = uuid4().hex
        self.lanes: list[Lane] = []
        self.supplied: set[Lane] = set()
        self.tasks: dict[Future[Any], Task] = {}
        self.losses = 0
        self.checked = time.monotonic()

    @cached_property
    def namespaces(self) -> bytes:
        return self.parcel.more(EVALUATOR.get(None))

    def open(self, workers: int | None, most: int) -> None:
        open_lanes(self.lanes, self.executor, workers, most)

    def close(self) -> None:
        self.tasks.clear()
        while self.lanes:
            self.lanes[-1].close(self.key)
            self.lanes.pop()

    def idle(self) -> list[Lane]:
        busy = {task.lane for task in self.tasks.values()}
        return [lane for lane in self.lanes if lane not in busy]

    def send(
        self, lane: Lane, label: Any, task: Callable[[WorkerState, bool], Any], patience: float = 0
    ) -> None:
        self._submit(Task(lane, label, self.parcel.pack(task), patience))

    def _submit(self, task: Task) -> None:
        lane = task.lane
        supplies = Supplies(
            None if lane in self.supplied else (self.parcel.data, self.parcel.listing),
            self.namespaces if task.needs_namespaces else None,
            this_process(),
        )
        insist = lane.pinned or time.monotonic() >= task.sent + task.patience
        self.supplied.add(lane)
        task.address = lane.address
        try:
            future = lane.executor.submit(perform, self.key, supplies, task.packed, insist)
        except Exception as error:
            self._lost(task, error)
        else:
            self.tasks[future] = task

    def _lost(self, task: Task, error: BaseException) -> None:
        task.losses += 1
        self.losses += 1
        if task.losses == TRIES:
            raise LambethError(
                f"a worker was lost {TRIES} times at the same point of its work "
                f"({error or type(error).__name__}); does a simulator crash, or run out of memory?"
            ) from error
        task.lane.mend(error)
        self.supplied.discard(task.lane)
        self._submit(task)

    def _check(self) -> None:
        self.checked = time.monotonic()
        waiting = {task.lane: future for future, task in self.tasks.items() if not future.done()}
        addresses = {lane: self.tasks[future].address for lane, future in waiting.items()}
        for lane in self.lanes[0].stranded(addresses) if waiting else ():
            self._lost(self.tasks.pop(waiting[lane]), ConnectionError(f"{addresses[lane]} is gone"))

    def receive(self) -> Iterator[tuple[Any, Any]]:
        """The label and the value of each task that ends within a short wait."""
        if time.monotonic() > self.checked + CHECK_SECONDS:
            self._check()
        done = wait(self.tasks, WAIT_SECONDS, FIRST_COMPLETED).done
        # In the order sent, so that a fault does not cost the work that came before it.
        for future in [each for each in self.tasks if each in done]:
            task = self.tasks.pop(future)
            if error := CancelledError() if future.cancelled() else future.exception():
                self._lost(task, error)
            elif isinstance(answer := future.result(), Missing):
                if answer is Missing.QUERY:
                    self.supplied.discard(task.lane)
                if answer is Missing.NAMESPACES:
                    task.needs_namespaces, task.patience = True, 0
                self._submit(task)
            else:
                yield task.label, _relay_reply(self.parcel.unpack(answer))


def _relay_reply(reply: Reply) -> Any:
    if reply.printed:
        sys.stdout.write(reply.printed)
    for message, category in reply.warnings:
        warnings.warn(message, category, stacklevel=1)
    if reply.error:
        raise reply.error
    return reply.value
