"""Peaks of the density that are far narrower than a choice's prior, and so may fall between cells.

A window closes in on a peak that has all the mass. One that stands on a plateau, as a part of a
mixture or an arm of a branch does, shows no sign of itself until a cell's midpoint meets it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from ....stdlib.distributions.continuous import Normal
from ...graph.densities import outer_bounds
from ...graph.evaluation import computer
from ...graph.nodes import Apply, Node, real
from ...graph.rewrite import random_nodes
from ...graph.statements import Choice, Law, MixtureLaw, Observation, ScalarLaw
from ..exact.counting_problem import Values
from ..exact.lowering import UnrolledProgram
from .grids import Grid

_NARROW = 0.02
"""A width, over the prior's interquartile range."""


class Peak(NamedTuple):
    place: float
    width: float


Peaks = Mapping[Node, Sequence[Peak]]


def narrow_peaks(program: UnrolledProgram, drawn: Mapping[Node, Values]) -> Peaks:
    """The peaks along each choice that stay in one place in some runs of the prior."""
    peaks = defaultdict(list)
    for residual in dict.fromkeys(map(program.plain, _residuals(program))):
        for entry in random_nodes([residual]):
            if entry in drawn and entry.kind is float and (peak := _peak(residual, entry, drawn)):
                peaks[entry].append(peak)
    return peaks


def are_resolved(peaks: Peaks, grids: Mapping[Node, Grid], bits: int) -> bool:
    """Whether each peak in a window is wider than its cell."""
    for entry, found in peaks.items():
        grid = grids[entry]
        for place, width in found:
            low, high = grid.scale.coordinate(np.array([place - width, place + width]))
            if grid.low < high and low < grid.high and high - low < grid.step(bits):
                return False
    return True


def _residuals(program: UnrolledProgram) -> Iterator[Node]:
    """How many scales each value is from its density's centre, unless a far one rules a run out."""
    for factor in program.factors:
        scored = factor.statement
        is_mixed = isinstance(law := getattr(scored, "law", None), MixtureLaw)
        if not (isinstance(scored, Observation) or (isinstance(scored, Choice) and is_mixed)):
            continue
        assert law
        for part in _located_parts(law):
            assert isinstance(scored.value, Node)
            residual = (real(scored.value) - part.parameters[-2]) / part.parameters[-1]
            branches = any(
                type(each) is Apply and each.op in ("select", "pick")
                for each in random_nodes([residual])
            )
            if is_mixed or branches or not factor.guard.fixed or part.family is not Normal:
                yield residual


def _located_parts(law: Law) -> Iterator[ScalarLaw]:
    if isinstance(law, MixtureLaw):
        for part in law.parts:
            yield from _located_parts(part)
    elif isinstance(law, ScalarLaw):
        has_centre = (law.family.links or ())[-2:] == ("real", "positive")
        yield from [law] if has_centre and outer_bounds(law) == (-inf, inf) else ()


def _peak(residual: Node, entry: Node, drawn: Mapping[Node, Values]) -> Peak | None:
    """Where a residual that is linear in a choice is 0, by the secant in each run."""
    draws = drawn[entry]
    lower, upper = np.quantile(draws, [0.25, 0.75])
    moved = np.roll(draws, 1)
    here, there = (computer({}, {}, {**drawn, entry: each})(residual) for each in (draws, moved))
    slopes = (there - here) / (moved - draws)
    narrow = np.isfinite(slopes) & (abs(slopes) * _NARROW * (upper - lower) > 1)
    if not narrow.any():
        return None
    places, widths = (draws - here / slopes)[narrow], 1 / abs(slopes[narrow])
    place = float(np.quantile(places, 0.5, method="nearest"))
    if np.mean(abs(places - place) < widths) < 0.3 or narrow.mean() < 0.01:
        return None
    return Peak(place, float(np.median(widths)))
