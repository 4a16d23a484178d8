"""The choices of some of a sampler's draws, from which their runs can be made again.

Draw i is kept if its weight over u(i) passes a threshold, and then counts as at least that
threshold, which leaves every estimate unbiased. The u(i) are the multiples of the golden ratio,
less their whole parts, so that the kept draws of a chain are evenly spread.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stdlib.noise.streams import Noise
from ...stdlib.values import Value

MOST_DRAWS, FEWEST_DRAWS = 10_000, 500
MOST_CHOICES = 2_000_000
"""Fewer draws are kept if they would hold more choices than this in all."""
_GOLDEN = np.uint32(2_654_435_769)
_WHOLE = 2.0**32


@dataclass
class Kept:
    """`choices` has an entry for each of some `rows` of a batch.

    On traces an entry is a run's history. On a graph it is a row of numbers: each of the graph's
    choices in turn, with an int or a bool as an int64's bits.
    """

    rows: NDArray[np.intp]
    log_keys: NDArray[np.float64]
    log_threshold: float
    choices: NDArray[Any]

    def above(self, log_threshold: float) -> Kept:
        """The kept draws whose keys pass a higher threshold."""
        if log_threshold <= self.log_threshold:
            return self
        passing = self.log_keys > log_threshold
        parts = self.rows[passing], self.log_keys[passing]
        return Kept(*parts, log_threshold, self.choices[passing])

    def with_histories(self, histories: Iterable[Any]) -> Kept:
        return replace(self, choices=np.fromiter(histories, object, len(self.rows)))

    def __getstate__(self) -> dict[str, Any]:
        # Pickling would recurse down each history's links.
        linked = self.choices.dtype == object
        return vars(self.with_histories(map(chosen_in, self.choices)) if linked else self)


def chosen_in(history: Any) -> list[Value]:
    """A run's choices in order, from a sequence of them or from pairs `(value, earlier)`."""
    if type(history) is not tuple:
        return list(history)
    values = []
    while history:
        value, history = history
        values.append(value)
    return values[::-1]


def count_values(choices: Iterable[Value]) -> int:
    """The size of a run's choices, where a simulator's noise counts each number that it holds."""
    return sum(1 + sum(map(len, x.heads.values())) if type(x) is Noise else 1 for x in choices)


def merge_kept(parts: Sequence[Kept], starts: Sequence[int]) -> Kept:
    """What is kept of some batches, which begin at these rows of the whole."""
    threshold = max(part.log_threshold for part in parts)
    parts = [part.above(threshold) for part in parts]
    if len(parts) == 1 and not starts[0]:
        return parts[0]
    choices = [part.choices for part in parts if len(part.rows)]
    return Kept(
        np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=True)]),
        np.concatenate([part.log_keys for part in parts]),
        threshold,
        np.concatenate(choices or [parts[-1].choices]),
    )


def all_kept(choices: NDArray[Any]) -> Kept:
    """The record of equally weighted draws that have all kept their choices."""
    return replace(Keeper(limit=len(choices)).select(len(choices), 0), choices=choices)


NONE_KEPT = Kept(np.zeros(0, np.intp), np.zeros(0), -inf, np.zeros(0))


class Keeper:
    """Picks the draws that keep their choices, in one of `jobs` jobs, whatever the batch sizes."""

    def __init__(self, jobs: int = 1, limit: int = 0) -> None:
        self.jobs, self.limit = jobs, limit
        self.count = self.hits = 0
        self.log_total = -inf

    def select(
        self, count: int, size: int, logs: NDArray[np.float64] | None = None, hits: int = 0
    ) -> Kept:
        """Which of the next draws to keep, given the size of one. The caller adds their choices."""
        if not self.limit:
            draws = min(max(MOST_CHOICES // max(size, 1), FEWEST_DRAWS), MOST_DRAWS)
            self.limit = -(-draws // self.jobs)
        spread = np.arange(self.count + 1, self.count + count + 1, dtype=np.uint32) * _GOLDEN
        self.count += count
        if hits > self.hits:  # All that came before has been outweighed.
            self.hits, self.log_total = hits, -inf
        top = 0.0 if logs is None else float(logs.max())
        shares = 1.0 if logs is None else np.exp(logs - top)
        if logs is None:
            self.log_total = log(self.count)
        elif hits == self.hits:
            self.log_total = float(np.logaddexp(self.log_total, top + log(np.sum(shares))))
        threshold = self.log_total - log(self.limit) if self.count > self.limit else -inf
        # The test that counts is the one on logs, and this one spares most of them.
        reach = shares * _WHOLE * np.exp(min(top - threshold, 600)) + 1
        rows = np.flatnonzero(spread <= reach) if threshold > -inf else np.arange(count)
        keys = (0.0 if logs is None else logs[rows]) - np.log((spread[rows] + 0.5) / _WHOLE)
        return Kept(rows, keys, -inf, np.empty((len(rows), 0))).above(threshold)
