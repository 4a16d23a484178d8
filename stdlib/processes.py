"""Random processes: each produces a distribution, and absorbs a value to become a new process."""

from __future__ import annotations

from collections.abc import Iterator
from math import log

from .distributions.base import Distribution, Record, define
from .errors import LambethError
from .numeric import INF
from .random import Source
from .values import Map, Value, brief
from .values.maps import DISGUISED_TYPES, TOP_SIZE, Table, as_key, from_key

_new = object.__new__


class Process(Record):
    """An immutable random process."""

    __slots__ = ()

    def produce(self) -> Value:
        """The distribution of the next value."""
        raise NotImplementedError

    def absorb(self, value: Value) -> Process:
        """The process that has also seen this value."""
        raise NotImplementedError


@define("produce", inline=True)
def produce(process: Value) -> Value:
    """The distribution of a process's next value."""
    return process.produce() if isinstance(process, Process) else not_a_process(process)


@define("absorb", inline=True)
def absorb(process: Value, value: Value) -> Value:
    """The process that has also seen a value."""
    return process.absorb(value) if isinstance(process, Process) else not_a_process(process)


def not_a_process(value: Value) -> Value:
    raise LambethError(f"{brief(value)} is not a random process")


_NOBODY = Table({})


class Seating(Distribution):
    """The next customer's table. It holds all of a restaurant's state, so producing is free.

    `top` is the counts by key while there are few tables, and `table` once there are many.
    """

    __slots__ = ("alpha", "table", "top", "total", "unused")
    name = "categorical-crp"
    fields = ("counts", "alpha")
    discrete = finite = True
    alpha: float
    top: dict[Value, float]
    table: Table | None
    total: float
    """alpha plus the number of customers."""
    unused: int
    """The least integer from 0 that is not a label."""

    @property
    def parameters(self) -> tuple[Value, ...]:  # type: ignore[override]
        return Map(self.counts()), self.alpha

    def __reduce__(self) -> tuple[Value, ...]:
        return seating, (self.alpha, self.counts())

    def counts(self) -> dict[Value, float]:
        return self.top if self.table is None else self.table.flat()

    def sample(self, source: Source) -> Value:
        left = source.uniform() * self.total
        for key, count in (self.top if self.table is None else self.table.flat()).items():
            left -= count
            if left < 0:
                return key if type(key) is int else from_key(key)
        return self.unused

    def count(self, label: Value) -> float:
        key = as_key(label)
        return self.top.get(key, 0) if self.table is None else self.table.find(key, 0)

    def log_density(self, value: Value) -> float:
        return log((self.count(value) or self.alpha) / self.total)

    def score(self, value: Value) -> float:
        if type(value) is int and self.table is None:
            if value in self.top:
                return log(self.top[value] / self.total)
        elif count := self.count(value):
            return log(count / self.total)
        return log(self.alpha / self.total) if value == self.unused and type(value) is int else -INF

    def support(self) -> Iterator[Value]:
        yield from map(from_key, self.counts())
        yield self.unused


def seating(alpha: float, counts: dict[Value, float]) -> Seating:
    result = Seating()
    result.alpha = alpha
    result.top, result.table = (counts, None) if len(counts) <= TOP_SIZE else ({}, Table(counts))
    result.total = alpha + sum(counts.values())
    result.unused = next(label for label in range(len(counts) + 1) if label not in counts)
    return result


@define("CRP")
class Restaurant(Process):
    """The Chinese restaurant process with concentration alpha, and optionally a map of counts.

    A new table is labelled with the least unused integer; observing any unseen label scores as new.
    """

    __slots__ = ("seating",)
    name = "CRP"
    fields = ("alpha", "counts")

    def __init__(self, alpha: Value, counts: Value = None) -> None:
        try:
            valid = 0 < alpha < INF and (
                counts is None or all(0 <= count < INF for _, count in counts.items())
            )
        except (TypeError, ValueError, AttributeError):
            valid = False
        if not valid:
            given = brief(alpha) if counts is None else f"{brief(alpha)} {brief(counts)}"
            raise LambethError(
                f"(CRP {given}) is not a process: it needs a positive alpha and counts"
            )
        seated = {} if counts is None else {key: n for key, n in counts.flat().items() if n}
        self.seating = seating(alpha, seated)

    @property
    def parameters(self) -> tuple[Value, ...]:  # type: ignore[override]
        return self.seating.parameters[::-1]

    def __reduce__(self) -> tuple[Value, ...]:
        return Restaurant, self.parameters

    def produce(self) -> Seating:
        return self.seating

    def absorb(self, value: Value) -> Restaurant:
        old = self.seating
        key = as_key(value) if type(value) in DISGUISED_TYPES else value
        process = _new(Restaurant)
        process.seating = new = Seating()
        new.alpha = old.alpha
        new.total = old.total + 1
        unused = old.unused
        if old.table is None and len(old.top) < TOP_SIZE:
            new.top = top = old.top.copy()
            top[key] = top.get(key, 0) + 1
            new.table = None
            while unused in top:
                unused += 1
        else:
            table = old.table or Table(old.top)
            new.top = _NOBODY.top
            new.table = table = table.put(key, table.find(key, 0) + 1)
            while table.find(unused, 0):
                unused += 1
        new.unused = unused
        return process
