"""A first range for each choice, from the graph alone."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from math import inf

import numpy as np

from ....stdlib.distributions import Distribution, categorical, transformed
from ....stdlib.distributions.continuous import Normal
from ....stdlib.errors import LambethError, Unsupported
from ....stdlib.random import Source
from ....stdlib.values import vector_of
from ...graph.densities import outer_bounds, support
from ...graph.evaluation import computer
from ...graph.factors import ScoredFactor, flatten, of_kind
from ...graph.forward_draws import recipe
from ...graph.nodes import Node
from ...graph.statements import Choice, DiscreteLaw, Law, ScalarLaw, TruncatedLaw, nodes_in
from ..exact.budget import DiagramBudget
from ..exact.counting_problem import Values
from ..exact.lowering import UnrolledProgram
from .grids import FEWEST_BITS, Grid, Hyperbolic, Integers, Logarithmic, Logit, Scale
from .narrow_peaks import Peaks, narrow_peaks

RUNS = 400
_NARROW = 0.02
_REACH = 3.6
"""All but 3% of normal draws are within a distance that, times this, is about eight sds."""


def first_grids(program: UnrolledProgram, budget: DiagramBudget) -> tuple[dict[Node, Grid], Peaks]:
    """A grid for each choice whose values cannot be listed, around its draws in some runs of the
    prior, and the narrow peaks around which cells are smaller. The draws have a seed of their own,
    so bit blasting always gives the same answer."""
    runs = _Runs(program)
    grids: dict[Node, Grid] = {}
    alike: dict[Law, Grid] = {}
    for factor in program.factors:
        if not isinstance(choice := factor.statement, Choice):
            continue
        budget.check_time()
        if choice.event:
            message = "bitblast cannot cut a random vector into cells; use nuts or smc"
            raise Unsupported(message, choice.site.position)
        draws = runs.draw(choice)
        ends = [runs.computed(end) for end in support(choice.law)]
        if choice.kind is float or (choice.kind is int and np.isinf(ends).any()):
            grid = alike.get(choice.law) or _grid(factor, choice, draws, runs)
            grids[choice.entry] = alike[choice.law] = grid
    peaks = narrow_peaks(program, runs.drawn)
    for entry, found in peaks.items():
        grid, (place, width) = grids[entry], sorted(found)[len(found) // 2]
        least, most = grid.scale.least, grid.scale.most
        if type(grid.scale) in (Scale, Hyperbolic) and least <= place <= most:
            scale = Hyperbolic(least, most, place, width)
            window = scale.coordinate(grid.edges(FEWEST_BITS)[[0, -1]])
            grids[entry] = scale.grid(*window.tolist())
    return grids, peaks


def narrow_normals(program: UnrolledProgram, budget: DiagramBudget) -> set[int]:
    """The indices of the normal choices whose sd may be far below their prior spread."""
    made = program.graph.choices
    laws = {
        place: law
        for place, choice in enumerate(made)
        if isinstance(law := choice.law, ScalarLaw) and law.family is Normal
        if not all(each.fixed for each in law.parameters)
    }
    if not laws or any(choice.event for choice in made):
        return set()
    runs, found = _Runs(program), set()
    for place, choice in enumerate(made):
        budget.check_time()
        lower, upper = np.quantile(runs.draw(choice).astype(float), [0.25, 0.75])
        if place in laws:
            sds = np.nan_to_num(runs.computed(laws[place].parameters[1]))
            if np.quantile(sds, 0.02) < _NARROW * (upper - lower):
                found.add(place)
    return found


def distribution_of(law: Law, numbers: Sequence[float]) -> Distribution:
    """A family, or one that is truncated, given the values of the law's nodes."""
    if isinstance(law, TruncatedLaw):
        return transformed.Truncated(distribution_of(law.base, numbers[:-3]), *numbers[-3:-1])
    if not isinstance(law, ScalarLaw):
        raise LambethError("this is no scalar family")
    return law.family(*numbers)


class _Runs:
    def __init__(self, program: UnrolledProgram) -> None:
        self.plain = program.plain
        self.source = Source(0)
        self.drawn: dict[Node, Values] = {}

    def computed(self, node: Node) -> Values:
        return np.broadcast_to(computer({}, {}, self.drawn)(self.plain(node)), RUNS)

    def draw(self, choice: Choice) -> Values:
        """A choice's value in each run. A run with invalid parameters borrows another run's
        value."""
        if isinstance(choice.law, ScalarLaw | DiscreteLaw | TruncatedLaw):
            draws = self._draws(choice.law)
        else:
            how = recipe(choice.law, choice.site)
            for each in of_kind(flatten(how.steps), Choice):
                self.draw(each.statement)
            assert isinstance(how.value, Node)
            draws = self.computed(how.value)
        valid = draws[np.isfinite(draws)]
        if not len(valid):
            low, high = (self.computed(end)[0] for end in support(choice.law))
            valid = np.linspace(-2, 2, RUNS).clip(low, high)
        draws = np.where(np.isfinite(draws), draws, np.resize(valid, RUNS))
        self.drawn[choice.entry] = draws.astype(choice.kind)
        return draws

    def _draws(self, law: Law) -> Values:
        nodes = law.weights.items() if isinstance(law, DiscreteLaw) else nodes_in(law)
        columns = [self.computed(node).tolist() for node in nodes]
        made: dict[tuple[float, ...], Distribution] = {}
        draws = np.full(RUNS, np.nan)
        for run, numbers in enumerate(zip(*columns, strict=True) if columns else [()] * RUNS):
            with suppress(LambethError):
                if numbers not in made:
                    made[numbers] = (
                        categorical.Discrete(vector_of(numbers))
                        if isinstance(law, DiscreteLaw)
                        else distribution_of(law, numbers)
                    )
                draws[run] = made[numbers].sample(self.source)
        return draws


def _grid(factor: ScoredFactor, choice: Choice, draws: Values, runs: _Runs) -> Grid:
    least, most = outer_bounds(choice.law)
    scale = (
        Integers(least, most) if choice.kind is int else _scale(factor, least, most, draws, runs)
    )
    with np.errstate(all="ignore"):
        places = scale.coordinate(draws).clip(*scale.limits)
    middle = float(np.median(places))
    most_of_them, all_of_them = np.quantile(abs(places - middle), [0.97, 1]).tolist()
    reach = max(_REACH * most_of_them, 1.5 * all_of_them) + 3 * (choice.kind is int)
    reach = reach or max(abs(middle), 1.0)
    return scale.grid(middle - reach, middle + reach)


def _scale(factor: ScoredFactor, least: float, most: float, draws: Values, runs: _Runs) -> Scale:
    """Equal cells, unless the density falls off slowly or is infinite at a bound."""
    assert isinstance(factor.statement, Choice)
    entry = factor.statement.entry
    lower, middle, upper = np.quantile(draws, [0.25, 0.5, 0.75]).tolist()
    spread = upper - lower or 1.0

    def log_density(value: float | Values) -> float:
        logs = np.atleast_1d(computer({}, {}, runs.drawn | {entry: value})(factor.log_weight))
        return float(np.quantile(np.nan_to_num(logs, nan=-1e300, neginf=-1e300), 0.9))

    def is_awkward(bound: float, side: int) -> bool:
        far = middle + 40 * side * spread
        if least < far < most and abs(bound) == inf:
            return log_density(far) > log_density(draws) - 30
        if abs(bound) == inf:
            return False
        nearer, near = (bound - side * spread * share for share in (1e-9, 1e-6))
        return log_density(nearer) > log_density(near) + 0.01

    if not (is_awkward(least, -1) or is_awkward(most, 1)):
        return Scale(least, most)
    if least == -inf and most == inf:
        return Hyperbolic(centre=middle, spread=spread)
    return (Logarithmic if most - least == inf else Logit)(least, most)
