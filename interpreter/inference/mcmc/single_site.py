"""The step of `rmh` on a trace of either back end, in the subset of Python that compiles."""

from __future__ import annotations

from typing import Protocol

from ....stdlib.random import Source
from .step_sizes import adapted_step_size, whole_step


class SiteMoves(Protocol):
    """MH moves of the choice at an index. Each says whether it was accepted."""

    def redraw(self, index: int) -> bool:
        """Propose a draw from the choice's distribution, or with -1 a whole new run."""

    def shift(self, index: int, step: float) -> bool: ...
    def can_shift(self, index: int) -> bool: ...
    def is_whole(self, index: int) -> bool: ...

    def step_size(self, index: int) -> tuple[float, float]:
        """The size of the steps at the choice's address, and how often that has been adapted."""

    def set_step_size(self, index: int, size: float, tries: float) -> None: ...


def step_choice(moves: SiteMoves, source: Source, index: int, alpha: float, adapting: bool) -> bool:
    """With probability `alpha` a number takes a normal step, and otherwise it is drawn again."""
    if index < 0 or not moves.can_shift(index) or source.uniform() >= alpha:
        return moves.redraw(index)
    size, tries = moves.step_size(index)
    step = size * source.normal()
    moved = moves.shift(index, whole_step(step) if moves.is_whole(index) else step)
    if adapting:
        moves.set_step_size(index, adapted_step_size(size, moved, tries), tries + 1)
    return moved
