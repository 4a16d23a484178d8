"""The answers of one inner query, with a row of log probabilities for each set of arguments."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.distributions.result_table import ResultTable
from ....stdlib.errors import Unsupported
from ....stdlib.values import Value, as_key, from_key
from .columns import Rows, log_totals, renumber

_BITS = 32
_WIDTH = 1 << _BITS


class InnerAnswers:
    """As the values of a column, it gives each row as a distribution."""

    def __init__(self) -> None:
        self.places: dict[Any, int] = {}
        self.results: list[Any] = []
        """The keys of the results, by their places."""
        self.cells = np.zeros(0, np.intp)
        """In order, each row and place that has any probability, as `row * _WIDTH + place`."""
        self.logs = np.zeros(0)
        self.starts = np.zeros(1, np.intp)
        """Where each row's cells begin."""
        self.log_evidences = np.zeros(0)
        self._rows: dict[Hashable, int] = {}
        self._unindexed: list[tuple[int, Callable[[], Iterable[Hashable]]]] = []
        self._tables: dict[int, ResultTable] = {}

    def __len__(self) -> int:
        return len(self.log_evidences)

    def __getitem__(self, row: int) -> ResultTable:
        if row not in self._tables:
            own = slice(self.starts[row], self.starts[row + 1])
            keys = map(self.results.__getitem__, (self.cells[own] % _WIDTH).tolist())
            logs = dict(zip(keys, self.logs[own].tolist(), strict=True))
            self._tables[row] = ResultTable(logs, float(self.log_evidences[row]))
        return self._tables[row]

    def rows_of(self, arguments: Iterable[Hashable]) -> Rows:
        """The row for each of some keys of arguments, or -1. Most queries are entered only once,
        so the keys of the rows are not made until now."""
        while self._unindexed:
            first, keys = self._unindexed.pop()
            self._rows.update((key, row) for row, key in enumerate(keys(), first))
        return np.array([self._rows.get(key, -1) for key in arguments])

    def log_densities(self, rows: Rows, values: list[Value], codes: Rows) -> NDArray[np.float64]:
        """For each of some rows, that of the value that has its code."""
        places = np.array([self.places.get(as_key(each), _WIDTH - 1) for each in values])
        if len(self) * (width := len(self.results) + 1) < 8 * len(rows):
            dense = np.full(len(self) * width, -np.inf)
            dense[(self.cells >> _BITS) * width + (self.cells & _WIDTH - 1)] = self.logs
            return np.asarray(dense[rows * width + places.clip(max=width - 1)[codes]])
        wanted = rows * _WIDTH + places[codes]
        at = self.cells.searchsorted(wanted).clip(max=len(self.cells) - 1)
        return np.where(self.cells[at] == wanted, self.logs[at], -np.inf)

    def values_at(self, cells: Rows) -> tuple[Rows, list[Value]]:
        """The results in some cells, as codes of the different ones."""
        places = self.cells[cells] % _WIDTH
        some, codes = renumber(places, len(self.results))
        return codes, [from_key(self.results[place]) for place in places[some].tolist()]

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
        for key in map(as_key, values):
            if self.places.setdefault(key, len(self.results)) == len(self.results):
                self.results.append(key)
        places = np.array([self.places[as_key(each)] for each in values])[codes]
        first, width = len(self), len(self.results)
        some, ranks = renumber(owners * width + places, count * width)
        rows = owners[some]
        merged = logs[some] if len(some) == len(logs) else log_totals(ranks, logs, len(some))
        totals = log_totals(rows, merged, count)
        if totals.min() == -np.inf:
            raise Unsupported("an inner query has no possible run")
        self.starts = np.concatenate([self.starts, len(self.cells) + np.bincount(rows).cumsum()])
        self.cells = np.concatenate([self.cells, (first + rows) * _WIDTH + places[some]])
        self.logs = np.concatenate([self.logs, merged - totals[rows]])
        self.log_evidences = np.concatenate([self.log_evidences, totals])
        self._unindexed.append((first, keys))
        return np.arange(first, first + count)
