"""Continuous choices as sums of independent coins, one for each bit.

The bits of an exponential density on an interval are independent (Marsaglia, 1971), and a uniform
density is one of slope zero. A Laplace density is two such pieces, and any other is near enough
one within each of many. A gamma of whole shape is a sum of exponentials and the carry from their
fractions.
"""

from __future__ import annotations

from dataclasses import replace
from math import ceil, comb, inf, log2

import numpy as np

from ....stdlib.distributions import Distribution
from ....stdlib.distributions.continuous import Laplace, UniformContinuous
from ....stdlib.distributions.positive import Exponential, Gamma
from ....stdlib.distributions.sampling import logistic
from ....stdlib.errors import LambethError
from ...graph.factors import ScoredFactor
from ...graph.nodes import Constant, Node, constant
from ...graph.rewrite import looked_up, vector
from ...graph.statements import Choice, DiscreteLaw, nodes_in
from ..exact.counting_problem import Problem, Values, add_coin
from ..exact.lowering import add_choice
from .comparators import BinaryNumber
from .grids import Grid, Warped
from .initial_ranges import distribution_of

LARGEST_SHAPE = 8


def blastable(choice: Choice, grid: Grid, *, by_pieces: bool) -> Distribution | None:
    """The choice's distribution, if that is fixed and coins can stand for it."""
    nodes = nodes_in(choice.law)
    known = [node.value for node in nodes if type(node) is Constant]
    if choice.kind is not float or len(known) < len(nodes) or isinstance(grid.scale, Warped):
        return None
    try:
        distribution = distribution_of(choice.law, known)
    except LambethError:
        return None
    return distribution if is_exact(distribution) or (by_pieces and distribution.proper) else None


def is_exact(distribution: Distribution) -> bool:
    if type(distribution) is Gamma:
        return distribution.parameters[0] in range(1, LARGEST_SHAPE + 1)
    return type(distribution) in (UniformContinuous, Exponential, Laplace)


def blast(
    problem: Problem,
    factor: ScoredFactor,
    distribution: Distribution,
    grid: Grid,
    bits: int,
    pieces: int,
) -> BinaryNumber:
    """Add the coins of a choice, whose guard must already be rewritten."""
    low, high = grid.low, grid.high
    if type(distribution) is Gamma and is_exact(distribution):
        shape, rate = distribution.parameters
        return _gamma(problem, factor, shape, rate, high, bits)
    if type(distribution) is Laplace:
        centre = distribution.parameters[0]
        reach = max(centre - low, high - centre)
        low, high, pieces = centre - reach, centre + reach, 2
    elif is_exact(distribution):
        pieces = 1
    edges = np.linspace(low, high, min(pieces, 1 << bits) + 1)
    span = (high - low) / (len(edges) - 1)
    piece = _listed(problem, factor, _log_masses(distribution, edges))
    near, far = (
        np.array([float(distribution.log_density(x)) for x in (edges[:-1] + share * span).tolist()])
        for share in (0.25, 0.75)
    )
    with np.errstate(invalid="ignore"):
        slopes = np.nan_to_num((far - near) / (span / 2), posinf=0, neginf=0)
    count = bits - ceil(log2(len(edges) - 1))
    width = span / 2**count
    digits = _digits(problem, piece, slopes, width, count)
    return BinaryNumber(looked_up(piece, edges[:-1]) + width / 2, digits, width)


def _log_masses(distribution: Distribution, edges: Values) -> Values:
    """Each cell's log mass, as a difference of the smaller tails, which is the more precise."""
    lower, upper = (
        np.array([distribution.log_tail(x, side) for x in edges.tolist()]) for side in (False, True)
    )
    with np.errstate(all="ignore"):
        rising = lower[1:] + np.log(-np.expm1(lower[:-1] - lower[1:]))
        falling = upper[:-1] + np.log(-np.expm1(upper[1:] - upper[:-1]))
    masses: Values = np.where(lower[1:] < upper[:-1], rising, falling)
    return np.where(np.isnan(masses), -inf, masses)


def _listed(problem: Problem, factor: ScoredFactor, logs: Values) -> Node:
    """A new choice of an int from 0, with these log masses."""
    law = DiscreteLaw(vector([*map(constant, np.exp(logs).tolist())]))
    choice = Choice(factor.statement.site, factor.guard, law, int)
    choice.low, choice.high = 0, len(logs) - 1
    log = looked_up(choice.entry, logs) + 0.0 * choice.entry
    add_choice(problem, replace(factor, statement=choice).with_weight(log), np.arange(len(logs)))
    return choice.entry


def _digits(
    problem: Problem, piece: Node, slopes: Values, width: float, count: int
) -> list[tuple[float, Node]]:
    digits = []
    for place in range(count):
        value = width * 2**place
        chances = (
            looked_up(
                piece, np.array([logistic(side * value * slope) for slope in slopes.tolist()])
            )
            for side in (1, -1)
        )
        digits.append((value, add_coin(problem, *chances)))
    return digits


def _gamma(
    problem: Problem, factor: ScoredFactor, shape: float, rate: float, high: float, bits: int
) -> BinaryNumber:
    parts, width = int(shape), high / 2**bits
    # The sum of the fractions has the Irwin-Hall density, tilted by the rate.
    points, weights = np.polynomial.legendre.leggauss(16)
    sums = np.arange(parts)[:, np.newaxis] + (points + 1) / 2
    density = sum(
        (-1) ** at * comb(parts, at) * (sums > at) * (sums - at) ** (parts - 1)
        for at in range(parts)
    )
    masses = (density * np.exp(-rate * width * sums)) @ weights
    inside = parts * np.log(-np.expm1(-rate * high))
    carry = _listed(problem, factor, np.log(masses / masses.sum()) + inside)
    slopes = np.array([-rate])
    digits = [each for _ in range(parts) for each in _digits(problem, carry, slopes, width, bits)]
    return BinaryNumber((carry + 0.5) * width, digits, width)
