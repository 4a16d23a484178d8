"""The clock by which inference keeps its budgets."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

CLOCK: ContextVar[Callable[[], float]] = ContextVar("clock", default=time.monotonic)
"""Gives seconds that never go back. A test passes in a clock of its own."""


def now() -> float:
    return CLOCK.get()()


class ProcessorClock:
    """A clock that stands still while the work waits for a processor.

    It never runs ahead of the clock that it replaces, however many threads or workers are busy.
    """

    worker_seconds = 0.0
    """The time that workers have spent for this process."""

    def __init__(self) -> None:
        self.outer = CLOCK.get()
        self.origin = self.outer() - self._used()

    def _used(self) -> float:
        return time.process_time() + ProcessorClock.worker_seconds

    def __call__(self) -> float:
        return min(self.outer(), self.origin + self._used())


def is_counting_processor_time() -> bool:
    return type(CLOCK.get()) is ProcessorClock


@contextmanager
def counting_processor_time(wanted: bool) -> Iterator[None]:
    """If it is wanted, keep every time limit by a `ProcessorClock`."""
    is_new = wanted and not is_counting_processor_time()
    token = CLOCK.set(ProcessorClock() if is_new else CLOCK.get())
    try:
        yield
    finally:
        CLOCK.reset(token)
