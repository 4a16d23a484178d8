"""Moving each choice's window to where its posterior is."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf, log

import numpy as np

from ...graph.nodes import Node
from ..exact.budget import DiagramTimeout, TooLarge
from ..exact.counting_problem import Record, Values
from ..exact.diagram import Marginal
from ..exact.diagram_builder import Impossible
from ..exact.weighted_counting import WeightedCounter
from .discretisation import DiscretisedProgram, Grids, HybridProgram
from .grids import FEWEST_BITS, Grid

NEGLIGIBLE = 1e-15
"""A cell with less than this share of the likeliest one's mass may be left out."""
CROWDED = 0.6
"""A cell with more of the mass than this is too wide to show the posterior's shape."""
_GAIN = 2.5
_GAIN_IF_CROWDED = 1.4
_COLDEST = 1e-20
_SMALL_COUNT = 100_000
_CAREFUL_BITS = 6
_MOST_BITS = 16
_MOST_MOVES = 60
_BLIND_MOVES = 7

Masses = dict[Node, Values]


def cell_masses(
    blasted: DiscretisedProgram, choices: Iterable[Node], found: dict[Record, Marginal]
) -> Masses:
    """The posterior of some choices' cells, given that they are made."""
    masses = {}
    for choice in choices:
        (made, values), weights = found[blasted.made[choice]]
        domain = blasted.problem.domains[choice]
        if (total := weights[made].sum()) > NEGLIGIBLE:
            places = domain.searchsorted(values[made])
            masses[choice] = np.bincount(places, weights[made], len(domain)) / total
    return masses


def crowded_among(grids: Grids, masses: Masses) -> list[Node]:
    return [
        key for key, each in masses.items() if grids[key].is_continuous and each.max() > CROWDED
    ]


class WindowFitter:
    """Widens a window whose last cell has mass, and narrows one that is mostly empty.

    Where the posterior is narrower than a cell, the midpoints say little about where it is, and
    may favour one mode over another by chance. So the evidence is first weakened until it spreads
    over several cells. That posterior is wider, and has every mode.
    """

    def __init__(self, hybrid: HybridProgram, grids: Grids) -> None:
        self.hybrid = hybrid
        self.grids = dict(grids)
        self.bits = FEWEST_BITS
        self.edges = 0
        self.tried: set[tuple[object, ...]] = set()

    def fit(self) -> Grids:
        """Fit the windows in at most about a third of the time, leaving the rest for refining."""
        budget = self.hybrid.budget
        masses = self._first_masses()
        for _ in range(_MOST_MOVES):
            if budget.seconds_left < budget.seconds * 2 / 3:
                break
            before = self.grids, self.bits
            try:
                if not self._move(masses):
                    break
                masses = self._masses()
            except (TooLarge, Impossible):
                self.grids, self.bits = before
                break
        return self.grids

    def _first_masses(self) -> Masses:
        """The first cell masses. Evidence that no cell meets is sought in the tails and between
        cells."""
        first = self.grids
        try:
            return self._masses()
        except Impossible as error:
            failure = error
        for attempt in range(2 * _BLIND_MOVES):
            if attempt < _BLIND_MOVES:
                self.grids = {key: _widened(grid, True, True) for key, grid in self.grids.items()}
            else:
                self.grids, self.bits = first, self.bits + 1
            try:
                return self._masses()
            except Impossible:
                continue
            except DiagramTimeout:
                raise
            except TooLarge:
                break
        raise failure

    def _masses(self, heat: float = 1.0) -> Masses:
        blasted = DiscretisedProgram(self.hybrid, self.grids, self.bits, heat=heat)
        records = [*blasted.records, *blasted.made.values()]
        counter = WeightedCounter(blasted.problem, records, self.hybrid.budget)
        needed = counter.needed(blasted.records)
        choices = [choice for choice in blasted.made if choice in needed]
        found = counter.marginals(blasted.made[choice] for choice in choices)
        self.edges = counter.edges
        return cell_masses(blasted, choices, found)

    def _move(self, masses: Masses) -> bool:
        """Change the windows or the bits, unless they are right."""
        grids = self.grids
        self.tried.add((self.bits, *grids.values()))
        crowded = crowded_among(grids, masses)
        if crowded:
            masses, least = self._spread_out({key: masses[key] for key in crowded})
        else:
            least = NEGLIGIBLE
        gain = _GAIN_IF_CROWDED if crowded else _GAIN
        moved = grids | {
            key: _fitted(grids[key], each, least, gain) for key, each in masses.items()
        }
        if (self.bits, *moved.values()) not in self.tried:
            self.grids = moved
            return True
        cheap = self.bits < _CAREFUL_BITS and self.edges < _SMALL_COUNT
        if (crowded and self.bits < _MOST_BITS) or cheap:
            self.bits += 1
            return True
        if not crowded:
            last = {key: _fitted(grids[key], each, least, 1) for key, each in masses.items()}
            self.grids = grids | last
        return False

    def _spread_out(self, masses: Masses) -> tuple[Masses, float]:
        """Under weaker evidence, and the share of the peak below which a cell is then negligible.

        A prior or a hard condition may crowd a cell too, which no weakening changes.
        """
        heat, before = 1.0, inf
        while crowded := crowded_among(self.grids, masses):
            steepest = max(_steepness(masses[key]) for key in crowded)
            if heat < _COLDEST or inf > steepest > 0.8 * before:
                break
            heat, before = heat / min(max(steepest, 4), 700), steepest
            weakened = self._masses(heat)
            masses = {key: weakened.get(key, each) for key, each in masses.items()}
        return masses, NEGLIGIBLE if crowded else min(NEGLIGIBLE**heat, 1e-4)


def _steepness(masses: Values) -> float:
    """How much likelier the likeliest cell is than the third, as a log."""
    third, _, first = np.sort(np.append(masses, [0, 0]))[-3:]
    return log(first / third) if third > 1e-300 else inf


def _widened(grid: Grid, below: bool, above: bool) -> Grid:
    span = grid.high - grid.low
    return grid.scale.grid(grid.low - below * span / 2, grid.high + above * span / 2)


def _fitted(grid: Grid, masses: Values, least: float, gain: float) -> Grid:
    """The same grid, unless it cuts mass off or one `gain` times narrower would not."""
    shares = masses / masses.max()
    first, last = grid.scale.limits
    cut = min(1000 * least, 0.01)
    below, above = shares[0] > cut and grid.low > first, shares[-1] > cut and grid.high < last
    if below or above:
        return _widened(grid, bool(below), bool(above))
    kept = np.flatnonzero(shares > least)
    step = (grid.high - grid.low) / len(masses)
    low, high = (
        grid.low + max(kept[0] - 1, 0) * step,
        grid.low + min(kept[-1] + 2, len(masses)) * step,
    )
    narrower = grid.scale.grid(float(low), float(high))
    return narrower if (narrower.high - narrower.low) * gain < grid.high - grid.low else grid
