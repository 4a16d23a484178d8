"""Ctrl-C in a callback from C, which cffi can only hand to `sys.unraisablehook`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOST: ContextVar[list[BaseException] | None] = ContextVar("lost", default=None)
_earlier_hook = sys.unraisablehook


def _keep_interrupt(report: sys.UnraisableHookArgs) -> None:
    lost, error = _LOST.get(), report.exc_value
    if lost is None or error is None or isinstance(error, Exception):
        _earlier_hook(report)
    else:
        lost.append(error)


sys.unraisablehook = _keep_interrupt


@contextmanager
def lost_interrupts() -> Iterator[list[BaseException]]:
    """Collect the interrupts that callbacks swallow, and raise the first when the block ends."""
    lost: list[BaseException] = []
    token = _LOST.set(lost)
    try:
        yield lost
    finally:
        _LOST.reset(token)
    if lost:
        raise lost[0]
