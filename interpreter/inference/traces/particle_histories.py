"""The choices of a large population of paused runs, moved out of their linked histories.

Links that live for many generations scatter Python's small objects over so much memory that every
step is twice as slow. So every few generations they are cut off, and kept in arrays instead.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.values import Value
from ...posterior.kept_choices import chosen_in
from ...runtime.pauses import HISTORY, Pause
from ..core.lineage_storage import AncestralPaths

_VALUES, _LINKS = range(2)
"""What a column holds for each particle: one choice, or a linked history."""
_MOST_COLUMNS = 64
_LATEST, _EARLIER = itemgetter(0), itemgetter(1)


class PopulationHistories(AncestralPaths):
    has_floats = True
    """Other choices are mostly shared objects, whose links cost less than detaching them does."""

    def detach(self, pauses: list[Pause]) -> list[Pause]:
        """The same runs with empty histories. A run that has not ended holds its history last."""
        links = [each[-1] if each[0] else () for each in pauses]
        columns: list[tuple[int, NDArray[Any]]] = []
        while len(columns) < _MOST_COLUMNS and all(links):
            values, links = [*map(_LATEST, links)], [*map(_EARLIER, links)]
            kind = float if set(map(type, values)) == {float} else object
            columns.append((_VALUES, np.fromiter(values, kind, len(values))))
        if any(links):
            columns.append((_LINKS, np.fromiter(links, object, len(links))))
        self.has_floats = any(column.dtype == float for _, column in columns)
        for label, column in reversed(columns):
            self.add(label, column)
        return [each[:-1] + ((),) if each[0] else each for each in pauses]  # noqa: RUF005

    def whole(self, ends: Sequence[Pause], rows: NDArray[np.intp]) -> list[Any]:
        """The whole histories of some particles of a finished population."""
        columns = [*self.columns(rows)][::-1]
        if not columns:
            return [ends[row][HISTORY] for row in rows.tolist()]
        pairs = enumerate(rows.tolist())
        return [ColumnHistory(columns, place, ends[row][HISTORY]) for place, row in pairs]


class ColumnHistory:
    """One run's choices, read when asked for: its place in some columns, then its latest links."""

    __slots__ = ("columns", "latest", "place")

    def __init__(self, columns: list[tuple[int, NDArray[Any]]], place: int, latest: Any) -> None:
        self.columns, self.place, self.latest = columns, place, latest

    def __iter__(self) -> Iterator[Value]:
        for label, column in self.columns:
            if label == _VALUES:
                yield column.item(self.place)
            else:
                yield from chosen_in(column[self.place])
        yield from chosen_in(self.latest)
