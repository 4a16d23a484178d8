"""Proposals that reach far, for both engines. All but `landmark_table` compile.

A table of landmarks is a mixture. About each landmark, the distance is nearly uniform in its
logarithm, from the width of a core out to a reach. So a leap finds a mode of any width near zero,
a bound, an observed value, or a place where the chain has been.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

import numpy as np

from ....stdlib.numeric import exp, log
from ....stdlib.random import Source
from ...llvm import Floats

VISITS = 16
"""How many of a choice's earlier values are landmarks."""
_ENDS = 6
_DATA = VISITS - _ENDS
_CENTRE, _CORE, _REACH, _HEIGHT, _COLUMNS = range(5)
TABLE_SIZE = _COLUMNS * 2 * VISITS
_ORDERS = 1e8

TO_LANDMARK, BY_STRIDE = 0.45, 0.85
"""A uniform draw below the first picks a landmark, one below the second a stride, and any other a
draw from the choice's own distribution."""


def data_landmarks(observed: Floats) -> Floats:
    """Some finite values that are spread evenly through those observed."""
    values = np.unique(observed[np.isfinite(observed)].clip(-1e100, 1e100))
    places = np.linspace(0, len(values) - 1, _DATA).round().astype(int)
    return values[places] if len(values) else np.zeros(_DATA)


def landmark_table(data: Floats, bounds: Sequence[float], visited: Floats) -> Floats:
    """A choice's table for each row of `visited` values. If the rows are empty, the other
    landmarks count double."""
    size = float(np.abs(data).max()) or 1.0
    centres = np.concatenate([np.resize([0.0, *filter(isfinite, bounds)], _ENDS), data])
    cores = np.where(centres == 0, min(size, 1 / size), np.abs(centres)) / _ORDERS
    reaches = np.where(centres == 0, _ORDERS * max(size, 1 / size), 4 * np.abs(centres) + size)
    tables = np.empty((len(visited), 2, VISITS, _COLUMNS))
    tables[..., :_HEIGHT] = np.stack([centres, cores, reaches], 1)
    if visited.size:
        visited = visited[:, np.arange(VISITS) % visited.shape[1]].clip(-1e100, 1e100)
        third_nearest = np.sort(np.abs(visited[:, None] - visited[:, :, None]))[..., 3]
        cores = third_nearest + np.abs(visited) / _ORDERS + 1e-99
        tables[:, 1, :, :_HEIGHT] = np.stack([visited, cores, 6 * cores], 2)
    tables[..., _HEIGHT] = 0.25 / VISITS / np.log1p(tables[..., _REACH] / tables[..., _CORE])
    return tables.reshape(len(visited), TABLE_SIZE)


def draw_near_landmark(source: Source, table: Floats) -> float:
    at = _COLUMNS * int(source.uniform() * (TABLE_SIZE // _COLUMNS))
    core, place = table[at + _CORE], 2.0 * source.uniform() - 1.0
    distance = core * (exp(abs(place) * log(1.0 + table[at + _REACH] / core)) - 1.0)
    return float(table[at + _CENTRE] + (distance if place > 0.0 else -distance))


def landmark_log_density(table: Floats, x: float) -> float:
    density = 0.0
    for at in range(0, TABLE_SIZE, _COLUMNS):
        distance = abs(x - table[at])
        if distance <= table[at + _REACH]:
            density += table[at + _HEIGHT] / (distance + table[at + _CORE])
    return log(density)


def stride(source: Source, first: float, second: float) -> float:
    """A symmetric step, up to several times the gap between two draws of a choice."""
    return (first - second) * exp(3.5 * source.uniform() - 1.5)


def whole_stride(source: Source) -> int:
    """A symmetric step for an integer, of any size up to a thousand."""
    size = int(exp(7.0 * source.uniform() * source.uniform()))
    return size if source.uniform() < 0.5 else -size
