"""Draws: what a sampler produces."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stdlib.values import Value
from ...stdlib.weights import LogWeight
from .kept_choices import Kept, merge_kept

Path = tuple[Value, ...]
"""The keys and indices that lead to a part of a result."""


class Columns(Sequence[Value]):
    """Results that stay in arrays until someone asks for one as a value.

    `leaves` has an array for each part that is a number or a boolean, with one row a draw. Further
    axes stand for vectors: `leaves[p][:, i]` is the part at `(*p, i)`. `build` makes a result,
    and `build_all` may have a quicker way to make each in turn.
    """

    def __init__(
        self,
        size: int,
        leaves: Mapping[Path, NDArray[Any]],
        build: Callable[[int], Value],
        build_all: Callable[[], Iterator[Value]] | None = None,
    ) -> None:
        self.size = size
        self.leaves = leaves
        self.build = build
        self.build_all = build_all

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Value:
        rows = range(self.size)[index]
        return self.build(rows) if isinstance(rows, int) else [*map(self.build, rows)]

    def __iter__(self) -> Iterator[Value]:
        if self.build_all:
            return self.build_all()
        whole = self.leaves.get(())
        if whole is not None and whole.ndim == 1:
            items: list[Value] = whole.tolist()
            return iter(items)
        return map(self.build, range(self.size))


@dataclass
class Draws:
    """A batch of results. Runs of weight zero are left out."""

    values: Sequence[Value]
    log_weights: NDArray[np.float64] | None = None
    """None when all count equally."""
    attempts: int = 0
    """If not zero, the sum of the weights over this number estimates the evidence."""
    hits: int = 0
    """The point masses that each draw hit. A batch with more outweighs this one."""
    predicts: Sequence[Value] | None = None
    """For each draw, a vector of [label value] pairs."""
    best: tuple[LogWeight, Value] | None = None
    """The greatest log joint density seen, and that run's result."""
    extras: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Anything else that the algorithm records for each draw, such as a trajectory's energy."""
    kept: Kept | None = None
    """The choices of some of them."""

    def __len__(self) -> int:
        return len(self.values)

    def at(self, rows: NDArray[np.intp]) -> Draws:
        """The results and predicts of some rows, equally weighted."""
        predicts = self.predicts and _at_rows(self.predicts, rows)
        return Draws(_at_rows(self.values, rows), predicts=predicts)

    def after(self, count: int) -> Draws:
        """A chain's equally weighted draws, less the first so many."""
        rows, kept = np.arange(count, len(self)), self.kept
        if kept:
            late = kept.rows >= count
            parts = kept.rows[late] - count, kept.log_keys[late]
            kept = Kept(*parts, kept.log_threshold, kept.choices[late])
        extras = {name: each[count:] for name, each in self.extras.items()}
        return replace(self.at(rows), hits=self.hits, best=self.best, extras=extras, kept=kept)

    def with_choices(self, most: int | None = None) -> Draws:
        """The draws whose choices are kept, or about `most` of them, weighted to stand for all."""
        assert self.kept is not None
        kept, logs = self.kept, self.log_weights
        if most is not None and most < len(kept.rows):
            total = np.log(len(self)) if logs is None else np.logaddexp.reduce(logs)
            kept = kept.above(float(total - np.log(most)))
        rows = kept.rows
        if len(rows) == len(self):
            return self
        return Draws(
            _at_rows(self.values, rows),
            None if logs is None else np.maximum(logs[rows], kept.log_threshold),
            predicts=self.predicts and _at_rows(self.predicts, rows),
            extras={name: each[rows] for name, each in self.extras.items()},
            kept=replace(kept, rows=np.arange(len(rows))),
        )


def _at_rows(values: Sequence[Value], rows: NDArray[np.intp]) -> Sequence[Value]:
    if not isinstance(values, Columns):
        return [*map(values.__getitem__, rows.tolist())]
    leaves = {path: array[rows] for path, array in values.leaves.items()}
    return Columns(len(rows), leaves, partial(_at_row, values, rows))


def _at_row(values: Columns, rows: NDArray[np.intp], row: int) -> Value:
    return values.build(int(rows[row]))


def concatenate(batches: Sequence[Draws]) -> Draws:
    """One batch of all the draws. Weighted batches combine by their evidence."""
    attempts = sum(batch.attempts for batch in batches)
    hits = max((batch.hits for batch in batches if len(batch)), default=0)
    kept = [batch for batch in batches if len(batch) and batch.hits == hits]
    if not kept:
        return Draws([], attempts=attempts)
    weights = [batch.log_weights for batch in kept if batch.log_weights is not None]
    choices = [batch.kept for batch in kept if batch.kept]
    starts = [0, *accumulate(map(len, kept[:-1]))]
    predicts = None
    if any(batch.predicts is not None for batch in kept):
        predicts = _concatenate_values([batch.predicts or [None] * len(batch) for batch in kept])
    return Draws(
        _concatenate_values([batch.values for batch in kept]),
        _joined(weights) if weights else None,
        attempts,
        hits,
        predicts,
        max((batch.best for batch in kept if batch.best), key=lambda best: best[0], default=None),
        {name: _joined([batch.extras[name] for batch in kept]) for name in kept[0].extras},
        merge_kept(choices, starts) if len(choices) == len(kept) else None,
    )


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _concatenate_values(parts: list[Sequence[Value]]) -> Sequence[Value]:
    columns = [part for part in parts if isinstance(part, Columns)]
    if len(parts) == 1:
        return parts[0]
    # Saved columns need not be laid out as an engine's are.
    layouts = [{path: (a.shape[1:], a.dtype) for path, a in c.leaves.items()} for c in columns]
    if len(columns) < len(parts) or any(layout != layouts[0] for layout in layouts):
        return list(chain.from_iterable(parts))
    starts = [0, *accumulate(map(len, parts))]

    def build(index: int) -> Value:
        part = bisect_right(starts, index) - 1
        return parts[part][index - starts[part]]

    leaves = {path: np.concatenate([c.leaves[path] for c in columns]) for path in columns[0].leaves}
    return Columns(starts[-1], leaves, build, partial(chain.from_iterable, parts))
