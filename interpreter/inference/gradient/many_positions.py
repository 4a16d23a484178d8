"""A target's routines at many positions in one call."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...llvm import Floats, NativeSource, jit
from ...posterior.draws import Draws
from ...posterior.kept_choices import Keeper
from .log_density_code import LogDensityCode


def densities(target: LogDensityCode, positions: Floats, memory: Floats) -> tuple[Floats, Floats]:
    """For each row, the log density, and the gradient followed by any total that is kept apart."""
    values, gradients = np.zeros(len(positions)), np.zeros((len(positions), target.size + 1))
    _densities(target.density, positions.ravel(), gradients.reshape(-1), values, memory)
    return values, gradients


def draws(
    target: LogDensityCode,
    positions: Floats,
    values: Floats,
    memory: Floats,
    source: NativeSource,
    keeper: Keeper | None = None,
) -> Draws:
    """The results at some rows of positions, whose log densities are `values`."""
    rows = np.zeros((len(positions), 1 + target.recorder.row.size))
    _records(target.record, positions.ravel(), rows.reshape(-1), len(rows), memory, source)
    return target.draws(values, rows, keeper)


@jit
def _densities(
    density: Callable[..., float],
    positions: Floats,
    gradients: Floats,
    values: Floats,
    memory: Floats,
) -> None:
    size = len(positions) // len(values)
    for row in range(len(values)):
        values[row] = density(positions[row * size :], gradients[row * (size + 1) :], memory)


@jit
def _records(
    record: Callable[..., float],
    positions: Floats,
    rows: Floats,
    count: int,
    memory: Floats,
    source: NativeSource,
) -> None:
    size, length = len(positions) // count, len(rows) // count
    for each in range(count):
        row = rows[each * length :]
        row[0] = record(positions[each * size :], memory, source, row[1:])
