"""The clock by which inference keeps its budgets."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextvars import ContextVar

CLOCK: ContextVar[Callable[[], float]] = ContextVar("clock", default=time.monotonic)
"""Gives seconds that never go back. A test passes in a clock of its own."""


def now() -> float:
    return CLOCK.get()()
