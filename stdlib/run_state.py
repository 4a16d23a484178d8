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
        "forks",
        "history",
        "inferring",
        "invariants",
        "log_joint",
        "log_weight",
        "memory",
        "memory_origin",
        "pure_memory",
        "pure_origin",
        "random",
        "scope",
        "stretch",
    )

    def __init__(self, random: Source, *, inferring: bool = True) -> None:
        self.random = random
        self.inferring = inferring
        self.memory = EMPTY_MEMORY
        """`mem` tables, the store, predicts and the run's atoms. It is replaced, never changed."""
        self.pure_memory: Table | None = None
        """In a nested enumeration, the latest memory to which only pure `mem` calls have added."""
        self.pure_origin = EMPTY_MEMORY
        """The memory that `pure_memory` began as."""
        self.memory_origin: tuple[Table, Table] | None = None
        """A memory that a nested query has added pure entries to, and the one that it began as."""
        self.scope: Any = None
        """The arguments of the `mem` call in progress, which are part of a choice's address."""
        self.log_joint: Any = 0.0
        """The log density of the run so far, in programs that draw their own choices."""
        self.log_weight: Any = 0.0
        """What has been observed since the run last paused."""
        self.history: Any = None
        """Its choices so far as pairs `(value, earlier)` that end in `()`, if they are kept."""
        self.cache: dict[Any, Any] = {}
        """Answers to nested queries. A nested run shares it with the run around it."""
        self.invariants: dict[Any, Any] = {}
        """The values of those parts of the query that are the same in every run."""
        self.forks = False
        """Whether a run is resumed many times as particles, whose later noise must differ."""
        self.bouncing = False
        """Whether a trampoline is waiting lower on Python's stack."""
        self.stretch: object = None
        """Stands for the time since the run last paused, once a Python object has asked for it."""

    def origin_of_memory(self) -> Table:
        """The earliest memory that differs from the present one only by pure `mem` entries."""
        memory, known = self.memory, self.memory_origin
        if memory is self.pure_memory:
            return self.pure_origin
        return known[1] if known and memory is known[0] else memory

    def add_pure_entries(self, memory: Table) -> None:
        """Go on with a memory that is the present one and some pure `mem` entries."""
        if self.pure_memory is self.memory:
            self.pure_memory = memory
        else:
            self.memory_origin = memory, self.origin_of_memory()
        self.memory = memory

    @property
    def new_stretch(self) -> None:
        """A register that holds nothing. Restoring it, as resuming a run does, ends a stretch."""

    @new_stretch.setter
    def new_stretch(self, _: None) -> None:
        self.stretch = None


RUN: ContextVar[Run] = ContextVar("run")
current_run: Callable[[], Run] = RUN.get
