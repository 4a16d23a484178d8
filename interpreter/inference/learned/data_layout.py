"""Observed values as a network's input: a grid, and a summary of each of its columns.

A set or a sequence is a grid one cell wide, with a channel for each `observe` form and covariate.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log, prod

import numpy as np

from ....stdlib.matrix.arrays import Array
from ....stdlib.values import Map, Value, Vector
from .network import squash
from .simulation import Observed, numbers_in

_QUANTILES = np.linspace(0, 1, 13)
_MOST_STREAMS, _MOST_COVARIATES = 32, 16
_SMALLEST_SIDE = 4
_HEAVY = 12
"""A column whose range is so many times that of its middle half is read on a log scale."""
_MARGIN = 0.15
"""Data are unfamiliar if a statistic is beyond its range in training by this share of the range."""


def centres_and_scales(columns: Array) -> Array:
    """The median of each column that has numbers, and the reciprocal of its spread or else 0."""
    found = np.zeros((2, columns.shape[1]))
    for place, column in enumerate(columns.T):
        if len(column := column[np.isfinite(column)]):
            least, low, middle, high, most = np.quantile(column, [0, 0.1, 0.5, 0.9, 1])
            spread = (high - low) / 2.5 if high - low > 1e-3 * column.std() else column.std()
            varies = most - least > 1e-9 * abs(middle)
            found[:, place] = middle, 1 / spread if varies else 0.0
    return found


def standardise(columns: Array, scales: Array) -> Array:
    """Columns near the unit scale, with 0 for whatever is missing."""
    with np.errstate(all="ignore"):
        scaled = squash(np, (columns - scales[0]) * scales[1])
    return np.where(np.isfinite(scaled), scaled, 0).astype(np.float32)


@dataclass
class DataLayout:
    streams: Array
    """The labels of the streams. With only one, it takes every number."""
    covariates: Array
    """Pairs of a stream's place and a column of its covariates, for those that vary."""
    shape: Array
    """The rows of the longest data in training, and the grid's width and depth."""
    is_set: Array
    """Whether all rows have one distribution, so that their order says nothing."""
    setting: Array
    """The mean and sd of each covariate, if all of training had the same. They are not inputs."""
    knees: Array
    """Where the scale of each column turns from linear to logarithmic, or 0."""
    scales: Array
    summary_scales: Array
    ranges: Array
    """The least and greatest value in training of each number of the summary."""

    @classmethod
    def fit(
        cls, runs: Sequence[Observed], real: Observed, argument: Value, *, is_stable: bool
    ) -> DataLayout:
        """`real` is what the argument holds. If `is_stable`, a datum has one form in all runs."""
        labels = sorted({label for each in {run.streams for run in runs} for label in each})
        shape = _picture_shape(runs, real, argument)
        if shape or not is_stable or not 0 < len(labels) <= _MOST_STREAMS:
            labels = [0]
        nothing = np.zeros(0)
        layout = cls(np.array(labels), np.zeros((0, 2), int), *[nothing] * 7)
        distinct = [*{id(run.covariates): run for run in runs}.values()]
        layout.is_set = np.array(not shape and all(map(layout._has_equal_rows, distinct)))
        if not shape:
            layout.covariates = layout._varying_covariates(distinct)
        table = layout._table(runs)
        layout.shape = np.array(shape or (table.shape[1], 1, table.shape[2]))
        layout.knees = np.array([*map(_knee_of, table.reshape(-1, table.shape[2]).T)])
        table = layout._on_own_scales(table)
        layout.scales = centres_and_scales(table.reshape(-1, table.shape[2]))
        summary = _summarise(table)
        layout.summary_scales = centres_and_scales(summary)
        layout.ranges = np.array([[np.inf], [-np.inf]]).repeat(summary.shape[1], 1)
        return layout

    @property
    def is_picture(self) -> bool:
        return bool(self.shape[1] > 1)

    def inputs(self, runs: Sequence[Observed], *, is_training: bool) -> tuple[Array, Array, Array]:
        """The grids, the counts of their rows, and the summaries. Training widens `ranges`."""
        table = self._on_own_scales(self._table(runs))
        summary = _summarise(table)
        if is_training:
            both = np.vstack([summary, np.where(np.isfinite(self.ranges), self.ranges, np.nan)])
            self.ranges = np.array([np.fmin.reduce(both), np.fmax.reduce(both)])
        rows = prod(self.shape) if self.is_picture else self.shape[0]
        rows = rows if is_training or self.is_picture else max(rows, table.shape[1])
        table = _with_rows(table, rows)
        counts = np.isfinite(table).any(2).sum(1)
        grid = standardise(table, self.scales)
        if self.is_picture:
            grid, counts = grid.reshape(len(runs), *self.shape), np.full(len(runs), self.shape[0])
        else:
            grid = grid[:, :, None]
        return grid, counts.astype(np.int32), standardise(summary, self.summary_scales)

    def novelty(self, data: Observed) -> str | None:
        """How some data differ from all those of training, if they do."""
        summary = _summarise(self._on_own_scales(self._table([data])))[0]
        low, high = self.ranges
        margin = _MARGIN * (high - low) + 1e-6
        columns = len(self.knees)
        margin[-columns:] += log(2) if self.is_set else 0.0
        outside = (summary < low - margin) | (summary > high + margin)
        if outside[-columns:].any():
            return "their number differs"
        if outside.any():
            return "their values are out of its range"
        if len(self.setting) and not np.allclose(setting_of(data), self.setting, 1e-4, 1e-9):
            return "the other arguments have changed"
        return None

    def _places(self, streams: tuple[int, ...]) -> list[Array]:
        """Where each stream's numbers are, among all those of a run."""
        if len(self.streams) == 1:
            return [np.arange(len(streams))]
        return [np.flatnonzero(np.array(streams, int) == label) for label in self.streams]

    def _table(self, runs: Sequence[Observed]) -> Array:
        """A number for each run, row and column, or NaN."""
        groups: dict[tuple[int, ...], list[int]] = {}
        for row, run in enumerate(runs):
            groups.setdefault(run.streams, []).append(row)
        places = {streams: self._places(streams) for streams in groups}
        longest = max(len(each) for own in places.values() for each in own)
        width = len(self.streams) + len(self.covariates)
        table = np.full((len(runs), max(longest, 1), width), np.nan)
        for streams, rows in groups.items():
            numbers = np.array([runs[row].numbers for row in rows], float)
            for column, own in enumerate(places[streams]):
                table[rows, : len(own), column] = numbers[:, own]
            if len(self.covariates):
                known = np.array([_with_rows(runs[row].covariates, len(streams)) for row in rows])
                for column, (stream, source) in enumerate(self.covariates, len(self.streams)):
                    own = places[streams][stream]
                    table[rows, : len(own), column] = known[:, own, source]
        return table

    def _on_own_scales(self, table: Array) -> Array:
        for column in np.flatnonzero(self.knees):
            table[..., column] = np.arcsinh(table[..., column] / self.knees[column])
        return table

    def _has_equal_rows(self, run: Observed) -> bool:
        known = _with_rows(run.covariates, len(run.streams))
        return all((known[own] == known[own[:1]]).all() for own in self._places(run.streams))

    def _varying_covariates(self, examples: Sequence[Observed]) -> Array:
        """Those that differ between examples in the same row, without repeating one another."""
        width = np.shape(examples[0].covariates)[1]  # type: ignore[arg-type]
        self.covariates = every = np.array([*np.ndindex(len(self.streams), width)])
        table = self._table(examples)[..., len(self.streams) :]
        varies = (np.fmax.reduce(table) > np.fmin.reduce(table)).any(0)
        kept: list[int] = []
        flat = np.nan_to_num(table.reshape(-1, len(every))[:20_000], posinf=0, neginf=0)
        for column in np.flatnonzero(varies).tolist():
            basis = np.column_stack([flat[:, kept], np.isfinite(table[..., column]).flat[:20_000]])
            rest = flat[:, column] - basis @ np.linalg.lstsq(basis, flat[:, column])[0]
            kept += [column] * bool(rest.std() > 0.01 * flat[:, column].std())
        return np.asarray(every[kept[:_MOST_COVARIATES]])


def setting_of(data: Observed) -> Array:
    """Figures that change when a covariate does."""
    known = np.nan_to_num(_with_rows(data.covariates, max(len(data.numbers), 1))[:, :2])
    return np.concatenate([known.mean(0), known.std(0)])


def _with_rows(array: Array | None, rows: int) -> Array:
    """An array whose last axis but one is cut to a length, or filled up to it with NaN."""
    assert array is not None
    if (lacking := rows - array.shape[-2]) <= 0:
        return array[..., :rows, :]
    filler = np.full((*array.shape[:-2], lacking, array.shape[-1]), np.nan)
    return np.concatenate([array, filler], -2)


def _summarise(table: Array) -> Array:
    """Each column's quantiles, mean, log sd and log count."""
    known = np.isfinite(table)
    counts, ordered = known.sum(1), np.sort(np.where(known, table, np.nan), 1)
    places = np.rint(_QUANTILES[:, None] * np.maximum(counts - 1, 0)[:, None]).astype(int)
    with np.errstate(all="ignore"):
        mean = table.sum(1, where=known) / counts
        sd = np.sqrt(((table - mean[:, None]) ** 2).sum(1, where=known) / counts)
        log_sd = np.where(sd > 1e-12 * abs(mean), np.log(sd), np.nan)
    quantiles = np.take_along_axis(ordered, places, 1).reshape(len(table), -1)
    return np.hstack([quantiles, mean, log_sd, np.log1p(counts)])


def _knee_of(column: Array) -> float:
    if not len(column := column[np.isfinite(column)]):
        return 0.0
    least, low, high, most = np.quantile(column, [0.005, 0.25, 0.75, 0.995])
    if not (most - least > _HEAVY * (high - low) and len(np.unique(column[:10_000])) > 2):
        return 0.0
    return float(np.quantile(abs(column[column != 0]), 0.1)) if column.any() else 0.0


def _picture_shape(
    runs: Sequence[Observed], real: Observed, argument: Value
) -> tuple[int, ...] | None:
    """The shape of a matrix in the arguments that has a number for each one observed.

    A query may go through it by rows or by columns. If its values do not tell which, neighbours
    are most alike in the right shape.
    """
    for shape, matrix in _grids_in(argument):
        size, numbers = prod(shape), numbers_in(matrix)
        sizes = {len(numbers), len(real.numbers), *(len(run.numbers) for run in runs)}
        if sizes == {size} and min(shape[:2]) >= _SMALLEST_SIDE:
            given = np.reshape(numbers, shape)
            pixels = np.array([run.numbers for run in runs[:200]], float)
            return min(
                (given, given.swapaxes(0, 1)),
                key=lambda grid: (
                    not np.array_equal(grid.ravel(), real.numbers),
                    abs(np.diff(pixels.reshape(-1, *grid.shape), axis=1)).mean(),
                ),
            ).shape
    return None


def _grids_in(value: Value) -> Iterator[tuple[tuple[int, ...], Value]]:
    """The matrices and colour pictures in a value, each with its rows, columns and depth."""
    shape, first = [], value
    while isinstance(first, Vector | np.ndarray) and len(first):
        shape.append(len(first))
        first = next(iter(first))
    if len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4):
        yield (*shape, 1)[:3], value
    if isinstance(value, Map | Vector) and len(value) <= _MOST_STREAMS:
        for each in value:
            yield from _grids_in(each)
