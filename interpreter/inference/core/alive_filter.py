"""The alive particle filter (Del Moral et al., 2015; Kudlicka et al., 2019), by whole populations.

A stage that few particles survive is run again from the same parents, until the survivors of all
its tries are enough. The try that makes them enough is left out. The earlier ones are then
exchangeable, so their pooled weight over their number is as unbiased as the first alone.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from math import log
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Children = TypeVar("Children")
Alive = NDArray[np.bool_]

MOST_TRIES, _MOST_RUNS = 100, 1_000_000
"""A stage is not tried again past either limit."""
_SHARE, _FEW = 0.05, 10
"""Enough survivors are this share of the parents, or this many if that is more."""


class Survivors(NamedTuple, Generic[Children]):
    tries: list[tuple[Children, NDArray[np.intp]]]
    """Each try that had survivors, with their rows. They are fewer in all than the parents."""
    log_scale: float
    """What to add to the log weight of each."""

    def ancestors(self, size: int) -> NDArray[np.intp]:
        """The parent of each survivor, repeated to fill a population."""
        return np.resize(np.concatenate([rows for _, rows in self.tries]), size)


def enough_survivors(parents: int) -> float:
    return max(_SHARE * parents, min(_FEW, parents / 2))


def gather_survivors(
    first: Children,
    parents: Alive,
    survived: Callable[[Children], Alive],
    again: Callable[[], Generator[float, None, Children]],
    most_tries: int = MOST_TRIES,
) -> Generator[float, None, Survivors[Children] | None]:
    """Repeat a stage if its `first` try needs that, and yield the progress that `again` does."""
    wanted = enough_survivors(int(np.count_nonzero(parents)))
    children, kept, tries = first, [], 0
    while (wanted := wanted - len(rows := (parents & survived(children)).nonzero()[0])) > 0:
        tries += 1
        if len(rows):
            kept.append((children, rows))
        if tries >= min(most_tries, _MOST_RUNS / len(parents)):
            break
        children = yield from again()
    return Survivors(kept, -log(tries)) if tries > 1 and kept else None
