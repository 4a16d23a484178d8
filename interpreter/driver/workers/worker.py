"""What runs on a worker. It keeps a query, and whatever tasks leave with it, between tasks."""

from __future__ import annotations

import io
import os
import platform
import random
import sys
import threading
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import ExitStack, nullcontext, redirect_stdout
from contextvars import Context, ContextVar
from enum import Enum
from typing import Any, NamedTuple

from ....stdlib.errors import LambethError
from ....stdlib.python_objects import is_object
from ....stdlib.random import Source
from ....stdlib.run_state import RUN, Run
from ...expander.bootstrap import EVALUATOR
from ...runtime.error_positions import located
from ...runtime.lazy_imports import import_packages
from ...runtime.python_values import Foreign
from ...runtime.stack_depth import make_room
from .serialisation import CannotTravel, SharedParts, UnpackedQuery, reseed_generators

MOST_KEPT = 8
"""Queries are forgotten when their inference ends. This bounds those whose sender was killed."""


class Missing(Enum):
    """A reply that asks for a task to be sent again."""

    QUERY = "query"
    NAMESPACES = "namespaces"
    JOB = "job"


class NeedsResending(BaseException):
    """Ends a task that needs what this worker lacks. No program can catch it."""


class _Unsent:
    """Stands for the evaluator. Few queries need all the namespaces, as `eval` does."""

    def __getattr__(self, name: str) -> Any:
        raise NeedsResending(Missing.NAMESPACES)


class Supplies(NamedTuple):
    parcel: tuple[bytes, bytes] | None
    namespaces: bytes | None
    sender: tuple[str, int]


def this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


class Reply(NamedTuple):
    value: Any
    error: LambethError | None
    printed: str
    warnings: list[tuple[str, type[Warning]]]


class WorkerState(UnpackedQuery):
    def __init__(self, data: bytes, listing: bytes) -> None:
        super().__init__(data, listing)
        self.function: tuple[bytes, Any] = b"", None
        """The function of the last task, packed and unpacked. It may have kept something."""
        self.turns: Counter[Hashable] = Counter()
        self.evaluator: Any = _Unsent()


_HELD: dict[str, WorkerState] = {}
_OPENING = threading.Lock()


def perform(key: str, supplies: Supplies, task: bytes, insist: bool) -> bytes | Missing:
    """Do a task, which is a function of the `WorkerState` and `insist`, and give a packed
    `Reply`."""
    make_room()
    import_packages()
    try:
        return Context().run(_perform, key, supplies, task, insist)
    except NeedsResending as wanting:
        # Two workers that keep getting each other's tasks must fall out of step.
        time.sleep(random.SystemRandom().uniform(0, 0.002))
        return Missing(*wanting.args)
    except CannotTravel as error:
        return SharedParts([]).pack(Reply(None, error, "", []))


def _perform(key: str, supplies: Supplies, task: bytes, insist: bool) -> bytes:
    RUN.set(Run(Source(), inferring=False))
    is_away = supplies.sender != this_process()
    with _OPENING:
        if (holding := _HELD.get(key)) is None:
            if supplies.parcel is None:
                raise NeedsResending(Missing.QUERY)
            holding = _HELD[key] = WorkerState(*supplies.parcel)
            if is_away:  # A thread has the sender's own generators.
                reseed_generators(
                    [part for part in holding.parts if type(part) is Foreign or is_object(part)]
                )
            for old in [*_HELD][:-MOST_KEPT]:
                del _HELD[old]
        if supplies.namespaces and type(holding.evaluator) is _Unsent:
            holding.evaluator = holding.more(supplies.namespaces)
    EVALUATOR.set(holding.evaluator)
    return holding.pack(_capture_output(lambda: holding.unpack(task)(holding, insist), is_away))


class _Output(NamedTuple):
    printed: io.StringIO
    warnings: list[tuple[str, type[Warning]]]


_HEARD: ContextVar[_Output] = ContextVar("heard")


class _OutputCapture:
    """Stands for a worker's output and warnings, which are the whole process's. It keeps those of
    each task apart, since tasks may run on several threads."""

    def __init__(self) -> None:
        self.lock, self.tasks = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            self.tasks += 1
            if self.tasks == 1:
                self.stack, self.stdout, self.show = ExitStack(), sys.stdout, warnings.showwarning
                self.stack.enter_context(redirect_stdout(self))
                self.stack.enter_context(warnings.catch_warnings())
                warnings.showwarning = self.show_warning  # type: ignore[assignment]

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.tasks -= 1
            if not self.tasks:
                self.stack.close()

    def __getattr__(self, name: str) -> Any:
        heard = _HEARD.get(None)
        return getattr(heard.printed if heard else self.stdout, name)

    def show_warning(self, message: Warning, category: type[Warning], *place: Any) -> None:
        if heard := _HEARD.get(None):
            heard.warnings.append((str(message), category))
        else:
            self.show(message, category, *place)


_LISTENER = _OutputCapture()


def _capture_output(action: Callable[[], Any], is_away: bool) -> Reply:
    """What a program prints or warns of in another process is the parent's to show."""
    value, fault = None, None
    _HEARD.set(heard := _Output(io.StringIO(), []))
    with _LISTENER if is_away else nullcontext():
        try:
            with located():
                value = action()
        except LambethError as error:
            fault = with_traceback(error)
    return Reply(value, fault, heard.printed.getvalue(), heard.warnings)


def with_traceback(error: LambethError) -> LambethError:
    """A pickle drops the cause, which is what shows where in Python a simulator failed."""
    if error.__cause__:
        error.add_note("In a worker:\n" + "".join(traceback.format_exception(error.__cause__)))
    return error


def forget(key: str) -> None:
    with _OPENING:
        _HELD.pop(key, None)
