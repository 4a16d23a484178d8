"""The figures that one count gives about a result."""

from __future__ import annotations

from collections.abc import Hashable
from math import sqrt
from typing import NamedTuple

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.values import Value, as_key
from ...posterior.result_parts import name_of
from ...runtime.clock import now
from ..exact.diagram import Marginal
from ..exact.weighted_counting import WeightedCounter
from .discretisation import DiscretisedProgram, Grids
from .grids import Warped
from .range_fitting import cell_masses, crowded_among

MOSTLY_NUMBERS = 0.9
_FINE_BITS = 8


class Figure(NamedTuple):
    """The "mean" or "sd" of the part at some place, the "chance" of a value, or the "evidence"."""

    kind: str
    place: int = 0
    value: Hashable = None


EVIDENCE = Figure("evidence")


class RefinementLevel:
    """One count. `lost` is the probability, for each part, that its cells do not account for.

    It looks for `crowded` cells only if it is told to `inspect` them.
    """

    def __init__(self, blasted: DiscretisedProgram, grids: Grids, *, inspect: bool) -> None:
        started = now()
        self.blasted = blasted
        self.bits = blasted.cells.bits
        hybrid = blasted.hybrid
        watched = {
            choice: record
            for choice, record in blasted.made.items()
            if inspect or isinstance(grids[choice].scale, Warped)
        }
        counter = WeightedCounter(
            blasted.problem, [*blasted.records, *watched.values()], hybrid.budget
        )
        needed = counter.needed(blasted.records)
        choices = [choice for choice in watched if choice in needed]
        found = counter.marginals(
            [*filter(None, blasted.records), *map(watched.__getitem__, choices)]
        )
        found[()] = Marginal([], np.ones(1))
        masses = cell_masses(blasted, choices, found)
        self.crowded = bool(crowded_among(grids, masses))
        beyond = sum(each[grids[key].open_ends].sum() * len(each) for key, each in masses.items())
        self.lost = [min(float(beyond), 1.0)] * len(blasted.records)
        self.figures = {EVIDENCE: counter.log_evidence}
        self.values: dict[Figure, Value] = {}
        self.marginals: dict[int, Marginal] = {}
        for place, (path, part) in enumerate(hybrid.parts.items()):
            marginal = found[record := blasted.records[place]]
            if record in blasted.continuous:
                self._moments(place, name_of(path), marginal)
                continue
            values = part.values(marginal.columns, len(marginal.masses))
            for value, mass in zip(values, marginal.masses.tolist(), strict=True):
                figure = Figure("chance", place, as_key(value))
                self.values[figure] = value
                self.figures[figure] = self.figures.get(figure, 0.0) + mass
        self.irregular = blasted.cells.are_cut()
        self.edges, self.drift = counter.edges, counter.drift
        self.seconds = now() - started

    def _moments(self, place: int, name: str, marginal: Marginal) -> None:
        """A midpoint may lie outside a function's domain though part of its cell is inside."""
        (values, widths), masses = marginal
        finite = np.isfinite(values)
        share = float(masses[finite].sum())
        if not share or (share < MOSTLY_NUMBERS and self.bits >= _FINE_BITS):
            raise LambethError(f"{name} is infinite or NaN with probability {1 - share:.2g}")
        self.lost[place] += float(masses[~finite].sum())
        values, masses = values[finite], masses[finite] / share
        mean = float((values * masses).sum())
        self.figures[Figure("mean", place)] = mean
        unit = float(abs(values - mean).max()) or 1.0  # Or the squares might overflow.
        self.figures[Figure("sd", place)] = unit * sqrt(masses @ ((values - mean) / unit) ** 2)
        widths = np.nan_to_num(widths[finite], posinf=0, neginf=0)
        self.marginals[place] = Marginal([values, widths], masses)
