"""Iterators whose items are computed once and can be read many times, as a lazy sequence's are."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator
from functools import partial
from itertools import chain, cycle, tee
from typing import Any

from ..errors import LambethError
from .scalars import Value

NESTING_LIMIT = 1200
"""The most lazy sequences that may each be made from the one before."""
_ticks = cycle([step == 0 for step in range(251)])


def memoize_iterator(items: Iterator[Value]) -> Any:
    failures: list[BaseException] = []
    end: Iterator[Value] = iter(partial(_raise_any, failures), None)
    return tee(chain(_record_failures(items, failures), end), 1)[0]


def _record_failures(items: Iterator[Value], failures: list[BaseException]) -> Iterator[Value]:
    try:
        if next(_ticks):
            _check_nesting()
        for item in items:
            yield item
            if next(_ticks):
                _check_nesting()
    except GeneratorExit:
        raise
    except BaseException as failure:
        failures.append(failure)
        raise


def _check_nesting() -> None:
    """Raise RecursionError before sequences that read one another can overflow C's stack."""
    try:
        sys._getframe(2 * NESTING_LIMIT)
    except ValueError:
        return
    frames = (frame for frame, _ in traceback.walk_stack(None))
    if sum(frame.f_code is _record_failures.__code__ for frame in frames) > NESTING_LIMIT:
        raise RecursionError


def _raise_any(failures: list[BaseException]) -> None:
    """Raise a generator's failure again, or its sequence would pass for a shorter one."""
    if failures and isinstance(failures[0], Exception):
        raise failures[0]
    if failures:
        raise LambethError("this lazy sequence was interrupted; evaluate it again")
