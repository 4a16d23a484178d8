"""A Dirichlet distribution as a record."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....stdlib.distributions.domains import TOLERANCE
from ....stdlib.distributions.log_densities import gamma_density
from ....stdlib.distributions.multivariate import Dirichlet
from ....stdlib.distributions.sampling import draw_log_gamma
from ....stdlib.numeric import INF, LARGE, TINY, exp, lgamma, log
from ..linkage import allocate, in_python, new_record, reserve_slots, routine
from ..primitive_table import native
from ..words import DIRICHLET, NIL, NUMBERS, Word, at, box_float, floats_at, items_of, source_in
from .distributions import family_code, python_density
from .gaussians import SIZE, count_items, read_numbers
from .vectors import blank_vector

LARGEST = 1024
"""NumPy is as quick for a larger one."""
GIVEN, SHAPES = 4, 5
"""SHAPES has the concentrations, their total, and the log of the normalising constant."""
_LEAST_SHAPE = 1e-100
_FAMILIES = np.array([family_code((Dirichlet, size)) for size in range(LARGEST + 1)])


@routine
def try_dirichlet(machine: int, given: Word) -> Word:
    """A record, or nil if the concentrations are extreme or not plainly valid."""
    size = count_items(given)
    if (size < 1) | (size > LARGEST):
        return NIL
    numbers = allocate(machine, NUMBERS, 0, 3 + size)
    if not read_numbers(machine, given, size, numbers + 8):
        return NIL
    shapes, total, constant = floats_at(numbers + 8), 0.0, 0.0
    for place in range(size):
        if not shapes[place] > _LEAST_SHAPE:
            return NIL
        total, constant = total + shapes[place], constant - lgamma(shapes[place])
    if total > LARGE:
        return NIL
    shapes[size], shapes[size + 1] = total, constant + lgamma(total)
    return new_record(machine, DIRICHLET, 3, _FAMILIES[size], _METHODS, size, given, numbers)


@native(Dirichlet)
def dirichlet(machine: int, given: Word) -> Word:
    made = try_dirichlet(machine, given)
    return in_python(machine, Dirichlet, given) if made == NIL else made


def _draw_shares(machine: int, record: Word) -> Word:
    size, shapes = at(record)[SIZE], floats_at(at(record)[SHAPES] + 8)
    draws, top, total = floats_at(allocate(machine, NUMBERS, 0, 1 + size) + 8), -INF, 0.0
    source: Any = source_in(machine)
    for place in range(size):
        draws[place] = draw_log_gamma(source, shapes[place])
        top = max(top, draws[place])
    for place in range(size):
        draws[place] = exp(draws[place] - top)
        total += draws[place]
    shares = blank_vector(machine, size)
    for place in range(size):
        items_of(shares)[place] = box_float(max(draws[place] / total, TINY))
    return shares


def _shares_density(machine: int, record: Word, x: Word) -> float:
    size, shapes = at(record)[SIZE], floats_at(at(record)[SHAPES] + 8)
    address = allocate(machine, NUMBERS, 0, 1 + size) + 8
    if not read_numbers(machine, x, size, address):
        return python_density(machine, record, x)
    shares, total, least = floats_at(address), 0.0, INF
    for place in range(size):
        total, least = total + shares[place], min(least, shares[place])
    if (least < 0.0) | (abs(total - 1.0) > TOLERANCE):
        return -INF
    if least == 0.0:
        return python_density(machine, record, x)
    density = shapes[size + 1]
    if least > TINY:
        for place in range(size):
            density += (shapes[place] - 1.0) * log(shares[place])
        return density
    density = -gamma_density(1.0, shapes[size], shapes[size])
    for place in range(size):
        density += gamma_density(shares[place], shapes[place], shapes[size])
    return density


_METHODS = reserve_slots(_draw_shares, _shares_density, _shares_density)
