"""Bit blasting: exact inference on ever finer grids, until the answer settles."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from math import inf, isfinite, sqrt

import numpy as np

from ....stdlib.distributions import Distribution
from ....stdlib.distributions.categorical import Categorical
from ....stdlib.keyword_options import positive, whole
from ....stdlib.random import Source
from ....stdlib.values import NUMBER_TYPES, Vector
from ...graph.nodes import Node
from ...graph.statements import Graph
from ...posterior.algorithm_output import Answer
from ...posterior.findings import Doubt
from ..core.initial_search import impossible
from ..exact.budget import MAX_EDGES, DiagramBudget, TooLarge
from ..exact.diagram_builder import Impossible
from ..exact.faults import raise_likely
from ..exact.lowering import UnrolledProgram
from ..exact.sampling import DiagramDrawer
from ..self_check.comparison import Assessment, Claim, assess
from .bit_encoding import is_exact
from .discretisation import Coined, DiscretisedProgram, Grids, HybridProgram
from .estimates_per_resolution import EVIDENCE, Figure, RefinementLevel
from .extrapolation import Estimate, irregular_limit, limit
from .grids import FEWEST_BITS
from .histogram import Histogram
from .initial_ranges import first_grids, narrow_normals
from .narrow_peaks import Peaks, are_resolved
from .range_fitting import WindowFitter
from .standardising import standardised

TOLERANCE = 1e-9
MOST_BITS = 44
ROUGH = 1e-3
"""With no tolerance given, only an error of more than this many sds is warned of."""
_ROUNDING = 1e-14
_FLOOR = 1e-12
_BLIND = 0.1
_SURE_BITS = 10
_SMALL_COUNT = 100_000
_MOST_PADDINGS = 5
_DRAWN_EDGES = 2_000_000

Errors = dict[Figure, float]


@np.errstate(all="ignore")
def bitblast(
    graph: Graph,
    source: Source,
    *,
    bits: int | None = None,
    pieces: int | None = None,
    tolerance: float | None = None,
    seconds: float = 20.0,
    max_edges: int = MAX_EDGES,
) -> Answer:
    """Add bits up to `bits`, or until the error is within `tolerance`, as the budget allows."""
    if bits is not None:
        bits = whole(bits, "bits", FEWEST_BITS, MOST_BITS)
    if pieces is not None:
        pieces = whole(pieces, "pieces", 2, 1 << 16)
    if tolerance is not None:
        tolerance = positive(tolerance, "tolerance")
    budget = DiagramBudget(
        max_edges, seconds, "have fewer continuous choices interact, or use nuts or smc"
    )
    program = UnrolledProgram(graph, budget)
    jacobians: list[Node] = []
    if narrow := narrow_normals(program, budget):
        rescaled, jacobians = standardised(program.graph, narrow)
        program = UnrolledProgram(rescaled, budget)
    hybrid = HybridProgram(program, budget, jacobians)
    grids, peaks = first_grids(hybrid.program, budget)
    raise_likely(hybrid.program, grids, budget)
    try:
        with budget.memory():
            fitted = WindowFitter(hybrid, grids).fit()
            refinement = Refinement(hybrid, fitted, peaks, pieces, tolerance)
            refinement.refine(bits)
    except Impossible as failure:
        raise impossible(failure.site, "no cell") from None
    answer, assessment = refinement.answer(bits), Assessment(is_needed=False)
    # The check's own search seldom finds a narrow peak, and would then blame the grid.
    if not (answer.findings or peaks) and any(grid.is_continuous for grid in grids.values()):
        assessment = assess(graph, Claim(answer.marginals, answer.log_evidence))
    assessment.report(answer, "bitblast's grid", "Use a sampler, as the default algorithm does.")
    return answer


class Refinement:
    """Counts on the same windows with more and more bits."""

    def __init__(
        self,
        hybrid: HybridProgram,
        grids: Grids,
        peaks: Peaks,
        pieces: int | None,
        tolerance: float | None,
    ) -> None:
        self.hybrid = hybrid
        self.grids = grids
        self.peaks = peaks
        self.pieces = pieces
        self.tolerance = tolerance
        self.coined: Coined = {}
        self.history: list[dict[Figure, float]] = []
        self.unseen: Errors = {}
        """Errors that more bits would not show: from the tails cut off, and from the pieces."""
        self.last = self.drawn = self._first()
        self.coined = hybrid.coined(self.grids, pieces)
        if self.coined:
            self.last = self.drawn = self._level(self.grids, self.last.bits, inspect=True)
        self.history.append(self.last.figures)

    def _level(
        self, grids: Grids, bits: int, *, inspect: bool, pieces: int | None = None
    ) -> RefinementLevel:
        blasted = DiscretisedProgram(
            self.hybrid, grids, bits, self.coined, pieces or self.pieces or 1
        )
        return RefinementLevel(blasted, grids, inspect=inspect)

    def _first(self) -> RefinementLevel:
        """The first count, on windows that are widened for as long as that changes the answer."""
        bits, level = FEWEST_BITS, None
        while level is None:
            try:
                level = self._level(self.grids, bits, inspect=True)
            except Impossible:
                if (bits := bits + 1) > _SURE_BITS + 2:
                    raise
        for _ in range(_MOST_PADDINGS):
            wider = {choice: grid.padded() for choice, grid in self.grids.items()}
            if wider == self.grids:
                break
            try:
                padded = self._level(wider, bits, inspect=True)
            except TooLarge:
                self.unseen = self.unseen or dict.fromkeys(level.figures, inf)
                break
            self.unseen = _gaps(level.figures, padded.figures)
            if all(
                gap <= self._allowed(each, padded.figures) / 10 for each, gap in self.unseen.items()
            ):
                break
            self.grids, level = wider, padded
        return level

    def _allowed(self, figure: Figure, figures: Mapping[Figure, float]) -> float:
        """The error allowed in a figure: the tolerance, or less for a narrow part or a rare
        value."""
        value = figures.get(figure, 0.0)
        scale = 1000 if figure == EVIDENCE else min(_spread(figure, figures), 1)
        return max((self.tolerance or TOLERANCE) * scale, 10 * _ROUNDING * abs(value), 1e-30)

    def refine(self, most_bits: int | None) -> None:
        budget, growth = self.hybrid.budget, 2.0
        if not any(grid.is_continuous for grid in self.grids.values()):
            self.history *= 3
            return
        with suppress(TooLarge, MemoryError):
            if not all(map(is_exact, self.coined.values())):
                self._compare_pieces()
            while self.last.bits < (most_bits or MOST_BITS):
                if (not most_bits or self.tolerance) and self._settled():
                    return
                before = self.last
                budget.check_time(before.seconds * growth)
                self.last = self._level(self.grids, before.bits + 1, inspect=before.crowded)
                self.history.append(self.last.figures)
                growth = max(self.last.edges / max(before.edges, 1), 1)
                if self.last.edges <= _DRAWN_EDGES or self.drawn.crowded:
                    self.drawn = self.last

    def _compare_pieces(self) -> None:
        assert self.pieces
        self.unseen, known = dict.fromkeys(self.last.figures, inf), self.unseen
        bits = max(self.pieces.bit_length() + 3, FEWEST_BITS)
        fine, coarse = (
            self._level(self.grids, bits, inspect=False, pieces=each).figures
            for each in (self.pieces, self.pieces // 2)
        )
        gaps = _gaps(fine, coarse)
        self.unseen = {each: gaps.get(each, 0) + known.get(each, 0) for each in gaps | known}

    def _limits(self) -> dict[Figure, Estimate]:
        last, limits = self.last, {}
        for figure in last.figures:
            figures = [each.get(figure, 0.0) for each in self.history]
            if last.irregular:
                value, error = irregular_limit(figures)
                limits[figure] = Estimate(
                    value, error + 4 * _spread(figure, last.figures) / 4**last.bits
                )
            else:
                limits[figure] = limit(figures)
        return limits

    def _is_blind(self) -> bool:
        """Whether cells are wider than some density, which the means alone may not show."""
        if not are_resolved(self.peaks, self.grids, self.last.bits):
            return True
        evidence = [figures[EVIDENCE] for figures in self.history[-2:]]
        return self.last.crowded or max(abs(evidence[-1] - evidence[0]), self.last.drift) > _BLIND

    def _settled(self) -> bool:
        """Whether to stop. Coarse grids can agree by missing the same thing, so cheap counts go
        on."""
        last = self.last
        if self._is_blind() or (last.bits < _SURE_BITS and last.edges < _SMALL_COUNT):
            return False
        return all(
            error <= max(self._allowed(figure, last.figures), self.unseen.get(figure, 0) / 10)
            for figure, (_, error) in self._limits().items()
        )

    def _estimates(self) -> dict[Figure, Estimate]:
        last, estimates = self.last, {}
        for figure, (value, error) in self._limits().items():
            spread = _spread(figure, last.figures)
            error += self.unseen.get(figure, 0) + _ROUNDING * (abs(value) + spread)
            error += last.lost[figure.place] * (1 if figure.kind == "chance" else 10 * spread)
            estimates[figure] = Estimate(value, inf if self._is_blind() else error)
        return estimates

    def answer(self, wanted_bits: int | None) -> Answer:
        estimates, hybrid, last = self._estimates(), self.hybrid, self.last
        by_part: list[dict[Figure, Estimate]] = [{} for _ in hybrid.parts]
        for figure, estimate in estimates.items():
            if figure != EVIDENCE:
                by_part[figure.place][figure] = estimate
        answer = Answer(log_evidence=estimates[EVIDENCE].value)
        errors = []
        for place, path in enumerate(hybrid.parts):
            answer.marginals[path], error = _distribution(last, place, by_part[place])
            errors.append(error)
        result = copy(hybrid.result)
        result.record = tuple(map(self.drawn.blasted.cells.rewrite, result.record))
        drawn = self.drawn.blasted
        drawer = DiagramDrawer(
            drawn.problem, result, hybrid.budget.max_edges, drawn.widths, drawn.densities()
        )
        answer.draw, answer.best = drawer, drawer.best
        sds = [each.error for figure, each in estimates.items() if figure.kind == "sd"]
        answer.statistics = {
            "estimated_error": (error := max(errors)),
            "sd_error": max(sds, default=0.0),
            "evidence_error": estimates[EVIDENCE].error,
            "bits": last.bits,
            "edges": last.edges,
            "reason": f"At {last.bits} bits, the error of means and probabilities {_told(error)}.",
        }
        if wanted_bits and last.bits < wanted_bits and not self._settled():
            answer.doubt(
                Doubt.NOT_CONVERGED,
                f"The budget allowed only {last.bits} bits. Raise :seconds or :max-edges.",
            )
        if self._is_rough(estimates):
            worst = max(each.error for figure, each in estimates.items() if figure != EVIDENCE)
            answer.doubt(
                Doubt.NOT_CONVERGED,
                f"The answer has not settled at {last.bits} bits: its error {_told(worst)}. "
                "Raise :bits, :seconds or :max-edges, or use nuts or smc.",
            )
        return answer

    def _is_rough(self, estimates: Mapping[Figure, Estimate]) -> bool:
        figures = self.last.figures
        return any(
            error
            > max(self.tolerance or ROUGH * _spread(figure, figures), _FLOOR * (1 + abs(value)))
            for figure, (value, error) in estimates.items()
            if figure != EVIDENCE
        )


def _told(error: float) -> str:
    return f"may be up to {error:.1g}" if isfinite(error) else "is unknown"


def _spread(figure: Figure, figures: Mapping[Figure, float]) -> float:
    """Roughly the sd of the quantity whose mean a figure estimates."""
    if figure.kind == "chance":
        chance = figures.get(figure, 0.0)
        return sqrt(abs(chance * (1 - chance)))
    return 1.0 if figure == EVIDENCE else figures[Figure("sd", figure.place)]


def _gaps(one: Mapping[Figure, float], other: Mapping[Figure, float]) -> Errors:
    return {each: 2 * abs(one.get(each, 0.0) - other.get(each, 0.0)) for each in {**one, **other}}


def _distribution(
    level: RefinementLevel, place: int, estimates: Mapping[Figure, Estimate]
) -> tuple[Distribution, float]:
    """A part's posterior, and the error of its mean or of its worst probability."""
    if place in level.marginals:
        (values, widths), masses = level.marginals[place]
        mean, sd = (estimates[Figure(kind, place)] for kind in ("mean", "sd"))
        return Histogram(values, widths, masses, mean.value, max(sd.value, 0.0)), mean.error
    rows = [
        (level.values[key], max(value, 0.0), error) for key, (value, error) in estimates.items()
    ]
    distribution = Categorical(Vector(tuple(Vector((value, mass)) for value, mass, _ in rows)))
    error = max(error for _, _, error in rows)
    if all(type(value) in NUMBER_TYPES for value, _, _ in rows):
        middle = distribution.moments()[0]
        error = max(
            error, sum(abs(value - middle) * each for value, _, each in rows if value != middle)
        )
    return distribution, error
