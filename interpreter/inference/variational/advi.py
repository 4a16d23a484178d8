"""Variational inference with a normal in the free numbers (Kucukelbir and others, 2017).

Fits are averaged over windows of steps, with twice the draws in each window, until two averages
agree. The fit is then compared with the true density. One too large for that is judged by the tail
of its own importance weights (Yao and others, 2018).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Self

import numpy as np

from ....stdlib.errors import LambethError, Unsupported
from ....stdlib.random import Source
from ....stdlib.values import Keyword, Symbol, Value, brief
from ...graph.statements import Graph
from ...llvm import Floats, NativeSource
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.ess_and_rhat import pareto_k
from ...posterior.findings import Doubt
from ...posterior.sampled_parts import roots_of
from ..compiled_graph.sampler import GraphSampler
from ..core.sampler import Control, Statistics
from ..gradient import many_positions
from ..gradient.log_density_code import LogDensityCode
from ..mcmc.mass_matrix import one_blas_thread
from ..self_check.comparison import HINTS, Assessment, Claim, assess
from ..self_check.mode_search import Region, has_rival_mode
from ..self_check.true_density import MOST_COORDINATES
from .gaussian_fit import GaussianFit, improved

FAMILIES = ("mean-field", "full-rank")
POOR_FIT = 0.7
LARGEST_FULL_RANK = 1000
_WINDOW = 10
_MOST_PAIRS = 4096
_BATCH_NUMBERS = 50_000
_MOST_NUMBERS = 2_000_000
_TRIAL_DRAWS = 1000
_CLAIM_DRAWS = 2000
_MOST_SEARCHED = 8
_MOST_LOST = 0.02
"""The share of draws that may have no weight, and are then left out."""


class Split(LogDensityCode):
    apart = True


class ADVI(GraphSampler[Split]):
    compiler = Split

    def __init__(
        self,
        graph: Graph,
        source: Source,
        *,
        family: Value = "mean-field",
        tolerance: float = 0.02,
        max_iterations: int = 200,
    ) -> None:
        super().__init__(graph, source)
        self.family = family.text if isinstance(family, Keyword | Symbol) else str(family)
        if self.family not in FAMILIES:
            raise LambethError(f"the family is mean-field or full-rank, not {brief(family)}")
        if not (tolerance > 0 and max_iterations >= 1):
            raise LambethError("tolerance and max_iterations must be positive")
        target, full = self.compiled, self.family == "full-rank"
        target.refuse_steps("advi")
        if full and target.size > LARGEST_FULL_RANK:
            message = (
                f"a full-rank fit takes up to {LARGEST_FULL_RANK:,} numbers, not {target.size:,}"
            )
            raise Unsupported(f"{message}; mean-field can run it")
        self.random, self.memory = source.generator, target.memory()
        self.tolerance, self.max_iterations = tolerance, max_iterations
        self.rows = max(_MOST_NUMBERS // target.size, 16)
        self.pairs = max(2 * target.size * full, 256 if target.joint.jumps.statements else 0) + 8
        root = np.eye(target.size) if full else np.ones(target.size)
        self.fit = self.average = GaussianFit(target.start(self.source, self.memory), 0.1 * root)
        self.window: list[GaussianFit] = []
        self.iterations, self.converged = 0, False
        self.assessment = Assessment()

    @property
    def fitting(self) -> bool:
        return not self.converged and self.iterations < self.max_iterations

    def _evaluate(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        values, gradients = many_positions.densities(self.compiled, positions, self.memory)
        return values, gradients[:, :-1], gradients[:, -1]

    def _noise(self, count: int) -> Floats:
        return self.random.standard_normal((min(count, self.rows), len(self.fit.mean)))

    def _iterate(self) -> None:
        with np.errstate(all="ignore"), one_blas_thread():
            self.fit = improved(self.fit, self._evaluate, self._noise(self.pairs))
        if not (
            abs(self.fit.mean).max() < 1e100 and 0 < self.fit.sds.min() <= self.fit.sds.max() < 1e30
        ):
            raise LambethError("advi's fit ran away: the posterior may be improper; try nuts")
        self.window.append(self.fit)
        self.iterations += 1
        if len(self.window) == _WINDOW:
            average = GaussianFit(*(np.mean(part, 0) for part in zip(*self.window, strict=True)))
            self.converged = average.distance(self.average) < self.tolerance
            self.average, self.window = average, []
            if self.iterations > _WINDOW:
                most = min(max(_BATCH_NUMBERS // len(average.mean), 32), _MOST_PAIRS)
                self.pairs = max(min(2 * self.pairs, most), self.pairs)
        if not self.fitting:
            self.fit = self.fit if self.window else self.average
            self._refuse_walls()
            if self.converged and self.compiled.size <= MOST_COORDINATES:
                self.assessment = assess(self.graph, self._claim())
            if self.converged and not self.assessment.conclusive and self._has_rival_mode():
                self.assessment = Assessment(discrepancy="it leaves out another mode")

    def _has_rival_mode(self) -> bool:
        """Search in the numbers of the smallest choices, with all others at their means."""
        cells = sorted(self.compiled.free.offsets.items(), key=lambda pair: prod(pair[0].shape))
        places = (offset + at for cell, offset in cells for at in range(prod(cell.shape)))
        searched = [*islice(places, _MOST_SEARCHED)]

        def weigh(points: Floats) -> Floats:
            logs = []
            for start in range(0, len(points), self.rows):
                chunk = points[start : start + self.rows]
                positions = np.tile(self.fit.mean, (len(chunk), 1))
                positions[:, searched] = chunk
                smooth, _, rough = self._evaluate(positions)
                logs.append(smooth + rough)
            return np.nan_to_num(np.concatenate(logs), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)

        with np.errstate(all="ignore"):
            return has_rival_mode(weigh, Region(self.fit.mean[searched], self.fit.sds[searched]))

    def _claim(self) -> Claim:
        """Its draws have a seed of their own, so that the check changes no others."""
        target, random = self.compiled, np.random.default_rng(0)
        half = random.standard_normal((_CLAIM_DRAWS // 2, target.size))
        positions = self.fit.at(noise := np.vstack([half, -half]))
        smooth, _, rough = self._evaluate(positions)
        kept = np.isfinite(values := smooth + rough)
        elbo = float((values - self.fit.log_density(noise))[kept].mean())
        draws = many_positions.draws(
            target, positions[kept], values[kept], self.memory, NativeSource(0)
        )
        roots = roots_of(draws, np.full(len(draws), 1 / len(draws)))
        parts = {leaf.path: leaf for root in roots for leaf in root.leaves()}
        coordinates = {
            choice: positions[:HINTS, target.free.offsets[cell] :][:, : prod(cell.shape)]
            for choice, cell in target.joint.free.items()
        }
        return Claim(parts, elbo, is_bound=True, coordinates=coordinates)

    def _refuse_walls(self) -> None:
        smooth, _, rough = self._evaluate(self.fit.at(self._noise(_TRIAL_DRAWS)))
        if (lost := 1 - np.isfinite(smooth + rough).mean()) > _MOST_LOST:
            rough_ones = self.compiled.joint.jumps.statements
            raise Unsupported(
                f"{lost:.0%} of the fitted normal breaks a constraint or spoils a parameter, "
                "so advi has no bound to raise; put constraints in the priors, or use nuts",
                rough_ones[0].site.position if rough_ones else None,
            )

    def warm_up(self, control: Control) -> Iterator[float]:
        """Fit the normal. Its draws are independent, so none is dropped."""
        while self.fitting:
            self._iterate()
            yield 0.0

    def advance(self, count: int, thin: int = 1) -> Draws:
        noise = self._noise(count)
        positions = self.fit.at(noise)
        smooth, _, rough = self._evaluate(positions)
        values = smooth + rough
        if not (kept := np.isfinite(values)).any():
            return Draws([])
        draws = many_positions.draws(
            self.compiled, positions[kept], values[kept], self.memory, self.source, self.keeper
        )
        draws.extras["log_ratio"] = (values - self.fit.log_density(noise))[kept]
        return draws

    def statistics(self) -> Statistics:
        return ADVIStatistics(self.family, self.iterations, self.converged, self.assessment)


@dataclass(frozen=True)
class ADVIStatistics(Statistics):
    family: str
    iterations: int
    converged: bool
    assessment: Assessment

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        part, ratios = parts[0], answer.chains[0].extras["log_ratio"]
        # Weights that hardly vary have no tail to fear, whatever its shape.
        shape = pareto_k(ratios) if np.ptp(ratios) > 1 else None
        answer.statistics |= {
            "elbo": float(ratios.mean()),
            "iterations": part.iterations,
            "converged": all(each.converged for each in parts),
            "fit_pareto_k": shape,
        }
        if not answer.statistics["converged"]:
            answer.doubt(
                Doubt.NOT_CONVERGED,
                f"advi had not converged after {part.iterations} iterations: raise max_iterations, "
                "or use nuts",
            )
        remedy = "the family full-rank, or nuts" if part.family == "mean-field" else "nuts"
        advice = "Use a sampler, as the default algorithm does"
        advice += ", or try the family full-rank." if part.family == "mean-field" else "."
        part.assessment.report(answer, f"The {part.family} normal", advice)
        if shape is not None and shape > POOR_FIT and not part.assessment.conclusive:
            answer.doubt(
                Doubt.POOR_APPROXIMATION,
                f"the {part.family} normal fits the posterior poorly (Pareto k is {shape:.2f}), so "
                f"its spreads are probably too small: try {remedy}",
            )
