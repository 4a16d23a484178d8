"""The exact distribution of a query's result."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable
from itertools import accumulate
from math import exp
from typing import Any

from ..numeric import INF
from ..random import Source
from ..values import Value, as_key, from_key, show
from .categorical import Listed


class ResultTable(Listed):
    """Results with their log probabilities, by `as_key`. `conditional` makes many thousands."""

    __slots__ = ("_draws", "log_evidence", "logs")
    name = "conditional"
    parameters = ()

    def __init__(self, logs: dict[Any, float], log_evidence: float) -> None:
        self.logs, self.log_evidence = logs, log_evidence
        self._draws: tuple[list[Value], list[float]] | None = None

    def sample(self, source: Source) -> Value:
        if self._draws is None:
            self._draws = self.support(), [*accumulate(map(exp, self.logs.values()))][:-1]
        values, edges = self._draws
        return values[bisect(edges, source.uniform())]

    def log_density(self, value: Value) -> float:
        return self.logs.get(as_key(value), -INF)

    def support(self) -> list[Value]:
        return [*map(from_key, self.logs)]

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultTable, (self.logs, self.log_evidence)


def in_printed_order(results: Iterable[Value]) -> list[Value]:
    """The order in which a graph numbers a table's results, however they were found."""
    return sorted(results, key=show)
