"""Turning any exception into a LambethError with a position and the language's call stack."""

from __future__ import annotations

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from ...stdlib.errors import Caller, LambethError, Position
from ...stdlib.python_errors import NotAFunction, translate_error
from .functions import CodeOrigin, unit_of

STACK_LIMIT = 200


@contextmanager
def located(position: Position | None = None) -> Iterator[None]:
    """Raise every fault as a LambethError, at `position` if nothing nearer is known."""
    try:
        yield
    except Exception as error:
        fault = locate(error, position)
        if fault is error:
            raise
        raise fault from error


def locate(
    error: Exception, position: Position | None = None, outer: Iterable[CodeOrigin] = ()
) -> LambethError:
    """An exception as a fault. `outer` are calls in progress that its traceback does not show."""
    fault = error if isinstance(error, LambethError) else translate_error(error)
    if not fault.stack:
        calls = chain(_callers(error), chain.from_iterable(map(_inlined, outer)))
        callers = (each for each in calls if not each.position.document.library)
        fault.stack = list(islice(callers, STACK_LIMIT))
    if fault.position is None or fault.position.document.library:
        fault.position = fault.stack[0].position if fault.stack else position or fault.position
    if type(fault) is NotAFunction and fault is not error and fault.position:
        fault.name_the_cause()
    return fault


def _callers(error: Exception) -> Iterator[Caller]:
    """The calls in progress, innermost first."""
    resumable = False
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        unit = unit_of(frame)
        place = unit.places.get(line) if unit else None
        # Resumable code leaves finished tail calls on Python's stack. Its real callers are frames.
        if place is None or (place.resumable and resumable):
            continue
        resumable = place.resumable
        yield from _inlined(place)
        waiting: Any = frame.f_locals.get("caller") if resumable else None
        while waiting is not None and waiting[1] is not None:
            yield from _inlined(waiting[0].place)
            waiting = waiting[1]


def _inlined(place: CodeOrigin) -> Iterator[Caller]:
    position = place.position
    for name, called_at in reversed(place.within):
        yield Caller(name, position)
        position = called_at
    yield Caller(place.function, position)
