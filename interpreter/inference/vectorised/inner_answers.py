"""The answers of one inner query, with a row of log probabilities for each set of arguments."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.distributions.result_table import ResultTable
from ....stdlib.errors import Unsupported
from ....stdlib.values import Value, as_key
from .columns import Rows, log_totals

MOST_CELLS = 20_000_000


class InnerAnswers:
    """As the values of a column, it gives each row as a distribution."""

    def __init__(self) -> None:
        self.places: dict[Any, int] = {}
        """The place of each result in a row. The last place in a row stands for any other value."""
        self.logs = np.zeros((0, 1))
        self.log_evidences = np.zeros(0)
        self._rows: dict[Hashable, int] = {}
        self._unindexed: list[tuple[int, Callable[[], Iterable[Hashable]]]] = []
        self._tables: dict[int, ResultTable] = {}

    def __len__(self) -> int:
        return len(self.logs)

    def __getitem__(self, row: int) -> ResultTable:
        if row not in self._tables:
            pairs = zip(self.places, self.logs[row].tolist(), strict=False)
            logs = {key: log for key, log in pairs if log > -np.inf}
            self._tables[row] = ResultTable(logs, float(self.log_evidences[row]))
        return self._tables[row]

    def rows_of(self, arguments: Iterable[Hashable]) -> Rows:
        """The row for each of some keys of arguments, or -1. Most queries are entered only once,
        so the keys of the rows are not made until now."""
        while self._unindexed:
            first, keys = self._unindexed.pop()
            self._rows.update((key, row) for row, key in enumerate(keys(), first))
        return np.array([self._rows.get(key, -1) for key in arguments])

    def places_of(self, values: Iterable[Value]) -> Rows:
        return np.array([self.places.get(as_key(each), -1) for each in values])

    def add(
        self,
        count: int,
        keys: Callable[[], Iterable[Hashable]],
        owners: Rows,
        results: tuple[list[Value], Rows],
        logs: NDArray[np.float64],
    ) -> Rows:
        """Make `count` new rows from some runs, each with the row that owns it, its result as a
        code of some values, and its log weight. Gives the rows' numbers."""
        values, codes = results
        places = [self.places.setdefault(as_key(each), len(self.places)) for each in values]
        first, width = len(self), len(self.places) + 1
        if (first + count) * width > MOST_CELLS:
            raise Unsupported("an inner query has too many results")
        totals = log_totals(owners, logs, count)
        if totals.min() == -np.inf:
            raise Unsupported("an inner query has no possible run")
        cells = log_totals(owners * width + np.array(places)[codes], logs, count * width)
        grown = np.full((first + count, width), -np.inf)
        grown[:first, : self.logs.shape[1]] = self.logs
        grown[first:] = cells.reshape(count, width) - totals[:, None]
        self.logs, self.log_evidences = grown, np.concatenate([self.log_evidences, totals])
        self._unindexed.append((first, keys))
        return np.arange(first, first + count)
