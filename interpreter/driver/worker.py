"""What runs on a worker. It keeps a query, and whatever tasks leave with it, between tasks."""

from __future__ import annotations

import io
import random
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from contextvars import Context
from enum import Enum
from typing import Any, NamedTuple

from ...stdlib.context import RUN, Run
from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ..expander.library import EVALUATOR
from ..runtime.faults import located
from ..runtime.stack import make_room
from .parcels import CannotTravel, Opened, Parts

MOST_KEPT = 8
"""Queries are forgotten when their inference ends. This bounds those whose sender was killed."""


class Lacking(Enum):
    """A reply that asks for a task to be sent again."""

    QUERY = "query"
    NAMESPACES = "namespaces"
    JOB = "job"


class Wanting(BaseException):
    """Ends a task that needs what this worker lacks. No program can catch it."""


class _Unsent:
    """Stands for the evaluator. Few queries need all the namespaces, as `eval` does."""

    def __getattr__(self, name: str) -> Any:
        raise Wanting(Lacking.NAMESPACES)


class Supplies(NamedTuple):
    parcel: tuple[bytes, bytes] | None
    namespaces: bytes | None


class Reply(NamedTuple):
    value: Any
    error: LambethError | None
    printed: str
    warnings: list[tuple[str, type[Warning]]]


class Holding(Opened):
    def __init__(self, data: bytes, listing: bytes) -> None:
        super().__init__(data, listing)
        self.kept: dict[Any, Any] = {}
        self.evaluator: Any = _Unsent()


_HELD: dict[str, Holding] = {}
_OPENING = threading.Lock()


def perform(key: str, supplies: Supplies, task: bytes, insist: bool) -> bytes | Lacking:
    """Do a task, which is a function of the `Holding` and `insist`, and give a packed `Reply`."""
    make_room()
    try:
        return Context().run(_perform, key, supplies, task, insist)
    except Wanting as wanting:
        # Two workers that keep getting each other's tasks must fall out of step.
        time.sleep(random.SystemRandom().uniform(0, 0.002))
        return Lacking(*wanting.args)
    except CannotTravel as error:
        return Parts([]).pack(Reply(None, error, "", []))


def _perform(key: str, supplies: Supplies, task: bytes, insist: bool) -> bytes:
    RUN.set(Run(Source(), inferring=False))
    with _OPENING:
        if (holding := _HELD.get(key)) is None:
            if supplies.parcel is None:
                raise Wanting(Lacking.QUERY)
            holding = _HELD[key] = Holding(*supplies.parcel)
            for old in [*_HELD][:-MOST_KEPT]:
                del _HELD[old]
        if supplies.namespaces and type(holding.evaluator) is _Unsent:
            holding.evaluator = holding.more(supplies.namespaces)
    EVALUATOR.set(holding.evaluator)
    return holding.pack(_overheard(lambda: holding.unpack(task)(holding, insist)))


def _overheard(action: Callable[[], Any]) -> Reply:
    """What a program prints or warns of is the parent's to show."""
    value, fault, printed = None, None, io.StringIO()
    caught: list[warnings.WarningMessage] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # Both are the whole process's.
            stack.enter_context(redirect_stdout(printed))
            caught = stack.enter_context(warnings.catch_warnings(record=True))
        try:
            with located():
                value = action()
        except LambethError as error:
            fault = with_traceback(error)
    return Reply(value, fault, printed.getvalue(), [(str(w.message), w.category) for w in caught])


def with_traceback(error: LambethError) -> LambethError:
    """A pickle drops the cause, which is what shows where in Python a simulator failed."""
    if error.__cause__:
        error.add_note("In a worker:\n" + "".join(traceback.format_exception(error.__cause__)))
    return error


def forget(key: str) -> None:
    with _OPENING:
        _HELD.pop(key, None)
