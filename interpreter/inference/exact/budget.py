"""Limits on a diagram, which are checked before the memory is taken."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

from ....stdlib.errors import Position, Unsupported
from ....stdlib.keyword_options import positive
from ...runtime.clock import now

MAX_EDGES = 48_000_000
"""At this size a diagram and the work on its widest layer take under 3 GB."""


class TooLarge(Unsupported):
    """A diagram outgrew its budget."""


class DiagramTimeout(TooLarge):
    pass


class DiagramBudget:
    """The edges that any one diagram may have, and the time for all of them."""

    def __init__(self, max_edges: float, seconds: float, advice: str) -> None:
        self.max_edges = int(positive(max_edges, "max-edges"))
        self.seconds = seconds if seconds == inf else positive(seconds, "seconds")
        self.deadline = now() + seconds
        self.advice = advice

    @property
    def seconds_left(self) -> float:
        return self.deadline - now()

    def check_time(self, needed: float = 0.0) -> None:
        if self.seconds_left < needed:
            raise DiagramTimeout(
                f"the decision diagram would take more than {self.seconds:g} s; "
                f"raise :seconds or the timeout, {self.advice}"
            )

    def check_edges(self, edges: float, position: Position | None = None) -> None:
        if edges > self.max_edges:
            raise self.too_many_edges(position)

    def too_many_edges(self, position: Position | None = None) -> TooLarge:
        return TooLarge(
            f"the decision diagram would have more than {self.max_edges:,} edges, because too "
            f"many values matter at once; raise :max-edges, {self.advice}",
            position,
        )

    @contextmanager
    def memory(self) -> Iterator[None]:
        """For a machine with less memory than the budget allows for."""
        try:
            yield
        except MemoryError:
            message = "the decision diagram does not fit in memory"
            raise TooLarge(f"{message}; lower :max-edges, {self.advice}") from None
