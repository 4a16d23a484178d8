"""A small multivariate normal as a record, with the Cholesky factor of its covariance."""

from __future__ import annotations

import numpy as np

from ....stdlib.distributions.multivariate import MultivariateNormal
from ....stdlib.numeric import INF, LOG_SQRT_2PI, log, sqrt
from ..linkage import allocate, in_python, new_record, reserve_slots, routine
from ..primitive_table import native
from ..words import (
    COUNT,
    GAUSSIAN,
    NIL,
    NUMBERS,
    Word,
    at,
    box_float,
    floats_at,
    items_of,
    kind_of,
    source_in,
)
from .distributions import family_code, parameter, python_density
from .vectors import blank_vector, flat, is_sequential, new_vector, seen_as_vector

LARGEST = 64
"""Python is as quick for a larger one, and remembers its factor."""
SIZE, PARAMETER_VECTOR, FACTOR = range(3, 6)
"""FACTOR has the mean, the rows of the factor, and the log of its determinant."""
_FAMILIES = np.array([family_code((MultivariateNormal, size)) for size in range(LARGEST + 1)])


def count_items(x: Word) -> int:
    return at(seen_as_vector(x))[COUNT] if is_sequential(kind_of(seen_as_vector(x))) else 0


def read_numbers(machine: int, x: Word, size: int, address: int) -> bool:
    """Copy a vector of so many finite numbers to an address, if it is one."""
    if count_items(x) != size:
        return False
    items, total = items_of(flat(machine, x)), 0.0
    for place in range(size):
        floats_at(address)[place] = number = parameter(machine, items[place])
        total += abs(number)
    return total < INF


def _factorise(matrix: int, size: int) -> float:
    """Put a factor in a matrix's lower triangle, and return its log determinant. That is -inf
    unless the matrix is plainly symmetric and positive definite."""
    cells, log_root = floats_at(matrix), 0.0
    for row in range(size):
        scale = cells[row * size + row]
        for column in range(row + 1):
            rest = cells[row * size + column]
            if abs(rest - cells[column * size + row]) > 1e-9 * abs(rest):
                return -INF
            for inner in range(column):
                rest -= cells[row * size + inner] * cells[column * size + inner]
            if column < row:
                cells[row * size + column] = rest / cells[column * size + column]
            elif rest > 1e-12 * scale > 0.0:
                cells[row * size + row] = sqrt(rest)
                log_root += 0.5 * log(rest)
            else:
                return -INF
    return log_root


@routine
def try_gaussian(machine: int, mean: Word, covariance: Word) -> Word:
    size = count_items(mean)
    if (size < 1) | (size > LARGEST) | (count_items(covariance) != size):
        return NIL
    numbers = allocate(machine, NUMBERS, 0, 2 + size + size * size)
    rows, matrix = items_of(flat(machine, covariance)), numbers + 8 * (1 + size)
    for row in range(size):
        if not read_numbers(machine, rows[row], size, matrix + 8 * size * row):
            return NIL
    floats_at(matrix)[size * size] = log_root = _factorise(matrix, size)
    if not (log_root > -INF and read_numbers(machine, mean, size, numbers + 8)):
        return NIL
    given = new_vector(machine, mean, covariance)
    return new_record(machine, GAUSSIAN, 3, _FAMILIES[size], _METHODS, size, given, numbers)


@native(MultivariateNormal)
def gaussian(machine: int, mean: Word, covariance: Word) -> Word:
    made = try_gaussian(machine, mean, covariance)
    return in_python(machine, MultivariateNormal, mean, covariance) if made == NIL else made


def _draw_point(machine: int, record: Word) -> Word:
    size, numbers = at(record)[SIZE], floats_at(at(record)[FACTOR] + 8)
    noise = floats_at(allocate(machine, NUMBERS, 0, 1 + size) + 8)
    point = blank_vector(machine, size)
    for row in range(size):
        noise[row], x = source_in(machine).normal(), numbers[row]
        for column in range(row + 1):
            x += numbers[size + row * size + column] * noise[column]
        items_of(point)[row] = box_float(x)
    return point


def _point_density(machine: int, record: Word, x: Word) -> float:
    size, numbers = at(record)[SIZE], floats_at(at(record)[FACTOR] + 8)
    address, distance = allocate(machine, NUMBERS, 0, 1 + size) + 8, 0.0
    if not read_numbers(machine, x, size, address):
        return python_density(machine, record, x)
    whitened = floats_at(address)
    for row in range(size):
        rest = whitened[row] - numbers[row]
        for column in range(row):
            rest -= numbers[size + row * size + column] * whitened[column]
        whitened[row] = rest / numbers[size + row * size + row]
        distance += whitened[row] * whitened[row]
    return -0.5 * distance - (numbers[size + size * size] + size * LOG_SQRT_2PI)


_METHODS = reserve_slots(_draw_point, _point_density, _point_density)
