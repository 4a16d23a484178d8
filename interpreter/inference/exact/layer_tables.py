"""The edges of one layer of a diagram, as the rows of a table, worked on all at once by NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from ...graph.evaluation import computer
from ...graph.nodes import Node
from ...graph.rewrite import walk
from .counting_problem import Values
from .diagram_variables import DiagramVariables

_VALUES_AT_ONCE = 1 << 21
_LARGEST_KEY = 1 << 62


@dataclass(eq=False)
class EdgeTable:
    """Combinations of some variables' values, each with a log weight.

    The column of a variable that has a domain holds places in it, and any other holds values.
    `sources` gives, for each layer that the table was made from, every row's node in that layer.
    """

    variables: DiagramVariables
    logs: Values = field(default_factory=lambda: np.zeros(1))
    columns: dict[Node, Values] = field(default_factory=dict)
    sources: dict[int, Values] = field(default_factory=dict)
    hits: Values | None = None

    def __len__(self) -> int:
        return len(self.logs)

    @property
    def breadth(self) -> int:
        return len(self.columns) + len(self.sources)

    def _taken(self, take: Callable[[Values], Values]) -> EdgeTable:
        return EdgeTable(
            self.variables,
            take(self.logs),
            {variable: take(column) for variable, column in self.columns.items()},
            {layer: take(nodes) for layer, nodes in self.sources.items()},
            None if self.hits is None else take(self.hits),
        )

    def rows(self, which: Values) -> EdgeTable:
        return self._taken(itemgetter(which))

    def where(self, kept: Values) -> EdgeTable:
        return self if kept.all() else self.rows(np.flatnonzero(kept))

    def branched(self, variable: Node) -> EdgeTable:
        """Every row with every value of one more variable."""
        count = len(self.variables.domains[variable])
        table = self._taken(lambda column: column.repeat(count))
        table.columns[variable] = np.arange(len(table)) % count
        return table

    def matches(self, other: EdgeTable) -> tuple[Values, Values, Values]:
        """The other's rows in some order, and for each row here where those that agree with it
        start and how many they are."""
        shared = [variable for variable in other.columns if variable in self.columns]
        columns = [np.concatenate([self.columns[each], other.columns[each]]) for each in shared]
        groups, count = grouped(columns, self._sizes(shared), len(self) + len(other))
        own, others = groups[: len(self)], groups[len(self) :]
        counts = np.bincount(others, minlength=count)
        return others.argsort(kind="stable"), (counts.cumsum() - counts)[own], counts[own]

    def joined(self, other: EdgeTable, order: Values, starts: Values, counts: Values) -> EdgeTable:
        """Every pair of rows that `matches` found."""
        own = np.arange(len(self)).repeat(counts)
        offsets = starts - (counts.cumsum() - counts)
        table, extra = self.rows(own), other.rows(order[np.arange(len(own)) + offsets[own]])
        table.logs += extra.logs
        table.columns |= extra.columns
        table.sources |= extra.sources
        table.add_hits(extra.hits)
        return table

    def add_hits(self, hits: Values | None) -> None:
        if hits is not None:
            self.hits = hits if self.hits is None else self.hits + hits

    def merged(self, kept: Sequence[Node]) -> tuple[EdgeTable, Values, Values]:
        """One row for each combination of the kept variables, with the total weight.

        Also each old row's new row, and its share of that total.
        """
        columns = [self.columns[variable] for variable in kept]
        targets, count = grouped(columns, self._sizes(kept), len(self))
        logs, hits = self.logs, None
        if self.hits is not None:
            hits = np.zeros(count, int)
            np.maximum.at(hits, targets, self.hits)
            logs = np.where(self.hits == hits[targets], logs, -np.inf)
        # Each total is scaled by its own largest term, so no row underflows beside another.
        largest = np.full(count, -np.inf)
        np.maximum.at(largest, targets, logs)
        shares = np.exp(logs - largest[targets])
        totals = sums(targets, shares, count)
        shares /= totals[targets]
        examples = examples_of(targets, count)
        merged = {variable: self.columns[variable][examples] for variable in kept}
        return (
            EdgeTable(self.variables, largest + np.log(totals), merged, {}, hits),
            targets,
            shares,
        )

    def _sizes(self, variables: Sequence[Node]) -> list[int | None]:
        return [
            len(self.variables.domains[each]) if each in self.variables.domains else None
            for each in variables
        ]

    def computed(
        self, nodes: Sequence[Node], inputs: Sequence[Node]
    ) -> Iterator[tuple[slice, list[Values]]]:
        """Nodes' values from the given variables, for as many rows at a time as suit the cache."""
        step = max(len(self), 1)
        if step > 2048:
            known = set(inputs)
            step = max(256, _VALUES_AT_ONCE // (32 + len(walk(nodes, lambda n: n not in known))))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            given = {each: self._values(each, rows) for each in inputs}
            compute = computer({}, self.variables.contents, given)
            yield rows, [*map(compute, nodes)]

    def evaluated(self, nodes: Sequence[Node], inputs: Sequence[Node]) -> list[Values]:
        results: list[Values] = [np.empty(len(self), node.kind) for node in nodes]
        for rows, parts in self.computed(nodes, inputs):
            for result, part in zip(results, parts, strict=True):
                result[rows] = part
        return results

    def _values(self, variable: Node, rows: slice) -> Values:
        column = self.columns[variable][rows]
        return (
            self.variables.domains[variable][column]
            if variable in self.variables.domains
            else column
        )


def sums(groups: Values, weights: Values, count: int) -> Values:
    """The total of each group. A few long ones are added pairwise, which loses fewer digits."""
    if count <= 2 and len(groups) > 1000:
        return np.array([weights[groups == group].sum() for group in range(count)])
    return np.bincount(groups, weights, count)


def grouped(
    columns: Sequence[Values], sizes: Sequence[int | None], rows: int
) -> tuple[Values, int]:
    """Numbers the different rows from 0, and counts them.

    A column with a size holds ints from 0 to below it.
    """
    keys, span = np.zeros(rows, np.intp), 1
    for column, size in zip(columns, sizes, strict=True):
        codes, count = _coded(column) if size is None else (column, size)
        if span * count >= _LARGEST_KEY:
            keys, span = _packed(keys, span)
        keys *= count
        keys += codes
        span *= count
    return _packed(keys, span)


def examples_of(groups: Values, count: int) -> Values:
    """The last row of each group."""
    examples = np.empty(count, np.intp)
    examples[groups] = np.arange(len(groups))
    return examples


def _coded(column: Values) -> tuple[Values, int]:
    if column.dtype == bool:
        return column, 2
    if column.dtype.kind == "i" and len(column):
        low, high = int(column.min()), int(column.max())
        if high - low <= 4 * len(column):
            return column - low, high - low + 1
    # Equal values mostly come in runs, and only the first of each need be sorted.
    starts = np.ones(len(column), bool)
    starts[1:] = column[1:] != column[:-1]
    distinct, codes = np.unique(column[starts], return_inverse=True)
    return codes[starts.cumsum() - 1], len(distinct)


def _packed(keys: Values, span: int) -> tuple[Values, int]:
    if span > 4 * len(keys) + 4096:
        distinct, groups = np.unique(keys, return_inverse=True)
        return groups, len(distinct)
    present = np.zeros(span, bool)
    present[keys] = True
    if present.all():
        return keys, span
    ranks = present.cumsum()
    return (ranks - 1)[keys], int(ranks[-1])
