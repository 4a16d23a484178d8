"""Keeping Python's stack shallow.

Every compiled function that calls another reads a tick on entry. About one tick in a hundred is
true, and only then does it pay for a look at the stack. Resumable code makes nothing but tail
calls, so it drops the whole stack by returning to a trampoline.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any, NamedTuple

from ...stdlib.errors import LambethError
from ...stdlib.run_state import Run
from ...stdlib.values import Marker
from .pauses import Pause

DEPTH_LIMIT = 5_000_000
PYTHON_DEPTH = 8000
"""Python's own limit, which leaves room for compilers and lazy sequences within a C stack."""
_DEEP = 1000
HANDLERS = Marker("handlers")
"""The key, in a run's memory, of the frames of the `try` forms that it is inside."""


def _ticks() -> Iterator[bool]:
    # Uneven gaps, so that no pattern of calls can keep in step with them.
    return cycle([step == 0 for gap in (97, 113, 127, 131, 109) for step in range(gap)])


direct_ticks, resumable_ticks = _ticks(), _ticks()


def make_room() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), PYTHON_DEPTH))


class SeldomCollecting:
    """Trees and paused runs are many small objects, which the collector would only rescan."""

    def __enter__(self) -> Any:
        self.thresholds = gc.get_threshold()
        gc.set_threshold(1_000_000)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.thresholds[0] != 1_000_000:  # Else another thread's is in force, and will restore.
            gc.set_threshold(*self.thresholds)


@contextmanager
def seldom_collecting() -> Iterator[None]:
    with SeldomCollecting():
        yield


def is_deep() -> bool:
    try:
        sys._getframe(_DEEP)
    except ValueError:
        return False
    return True


class Bounce(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


def too_deep() -> LambethError:
    return LambethError(f"calls nest more than {DEPTH_LIMIT:,} deep; does this recursion end?")


def bounce(run: Run, depth: int, function: Callable[..., Any], *arguments: Any) -> Pause:
    """Call a resumable function from the bottom of the stack."""
    if depth > DEPTH_LIMIT:
        raise too_deep()
    step: Any = Bounce(function, arguments)
    if not run.bouncing:
        run.bouncing = True
        try:
            while type(step) is Bounce:
                step = step.function(run, *step.arguments)
        finally:
            run.bouncing = False
    return step  # type: ignore[no-any-return]


def enter_try(run: Run, frame: tuple[Any, ...]) -> None:
    run.memory = run.memory.put(HANDLERS, (frame, run.memory.find(HANDLERS, None)))


def leave_try(run: Run) -> tuple[Any, ...]:
    frame, outer = run.memory.find(HANDLERS)
    run.memory = run.memory.put(HANDLERS, outer)
    return frame  # type: ignore[no-any-return]


def recover(run: Run, error: Exception) -> Pause:
    """Go on from the handler of the nearest `try` in resumable code."""
    while run.memory.find(HANDLERS, None) is not None:
        frame = leave_try(run)
        try:
            return frame[0](run, frame, error)  # type: ignore[no-any-return]
        except Exception as later:
            error = later
    raise error
