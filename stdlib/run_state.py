"""The run in progress, for primitives that draw or remember."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .random import Source
from .values import Table

EMPTY_MEMORY = Table({})


class Run:
    """The registers of the code now running. A paused run saves those that its program uses.

    Outside inference the interpreter has one run of its own, which lasts as long as it does.
    """

    __slots__ = (
        "bouncing",
        "cache",
        "choices",
        "history",
        "inferring",
        "invariants",
        "log_joint",
        "log_weight",
        "memory",
        "random",
        "scope",
        "stretch",
    )

    def __init__(self, random: Source, *, inferring: bool = True) -> None:
        self.random = random
        self.inferring = inferring
        self.memory = EMPTY_MEMORY
        """`mem` tables, the store, predicts and the run's atoms. It is replaced, never changed."""
        self.scope: Any = None
        """The arguments of the `mem` call in progress, which are part of a choice's address."""
        self.log_joint: Any = 0.0
        """The log density of the run so far, in programs that draw their own choices."""
        self.log_weight: Any = 0.0
        """What has been observed since the run last paused."""
        self.history: Any = None
        """Its choices so far as pairs `(value, earlier)` that end in `()`, if they are kept."""
        self.choices: list[Any] = []
        """Where a run that pauses at its choices records those that it is asked to draw."""
        self.cache: dict[Any, Any] = {}
        """Answers to nested queries. A nested run shares it with the run around it."""
        self.invariants: dict[Any, Any] = {}
        """The values of those parts of the query that are the same in every run."""
        self.bouncing = False
        """Whether a trampoline is waiting lower on Python's stack."""
        self.stretch: object = None
        """Stands for the time since the run last paused, once a Python object has asked for it."""

    @property
    def new_stretch(self) -> None:
        """A register that holds nothing. Restoring it, as resuming a run does, ends a stretch."""

    @new_stretch.setter
    def new_stretch(self, _: None) -> None:
        self.stretch = None


RUN: ContextVar[Run] = ContextVar("run")
current_run: Callable[[], Run] = RUN.get
