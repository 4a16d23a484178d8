"""Whether an approximation's means, sds and evidence agree with importance sampling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from math import exp, inf, log, prod, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ....stdlib.distributions import Distribution
from ....stdlib.errors import LambethError, Unsupported
from ....stdlib.values import Value, show
from ....stdlib.weights import effective_size
from ...graph.evaluation import Contents
from ...graph.factors import flatten, of_kind
from ...graph.nodes import Node, Recurrence
from ...graph.result_layout import ResultLayout, result_leaves
from ...graph.rewrite import NodeArray
from ...graph.statements import Choice, Graph
from ...graph.symbolic_values import GuardedUnion, is_known
from ...graph.unroll import unroll
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Path
from ...posterior.findings import Doubt
from ...posterior.result_parts import Part, name_of
from .mode_search import PeakSearch, Region, prior_region
from .reweighting import AdaptiveProposal, StudentComponent, WeightedPoints
from .true_density import MOST_COORDINATES, MOST_WORK, Floats, TrueDensity, centred_choices

MEAN_TOLERANCE = 0.12
"""In posterior sds."""
SD_FACTOR = 1.25
EVIDENCE_TOLERANCE = 1.0
HINTS = 1000
_DRAWS, _ROUNDS, _CONFIRMING_DRAWS = 1500, 5, 12_000
_ENOUGH, _FEWEST = 300, 100
"""Effective sample sizes: one that needs no more adapting, and the least that clears an answer."""
_CHEAP_WORK, _LEAST_EFFORT = 1000, 0.25
"""A model that takes more work than this at each point is given fewer points."""
_LONGEST_SCAN = 200
_FAR = 6.0


@dataclass
class Claim:
    """What an approximation says, with some of its own draws, which are only where to start."""

    parts: Mapping[Path, Distribution | Part]
    log_evidence: float | None
    is_bound: bool = False
    """Whether the evidence is only said to be at least so much."""
    values: Callable[[], Contents] = dict
    """`HINTS` draws of any of the choices."""
    coordinates: Mapping[Choice, Floats] | None = None
    """The same, as the unconstrained numbers of `graph.bijectors`."""
    relabels: bool = False
    """Whether it describes one labelling of a mixture's components, as good as any other."""

    def moments(self, path: Path) -> tuple[float, float] | None:
        """A part's mean and sd, if it has any."""
        part = self.parts.get(path)
        if isinstance(part, Part):
            return (float(part.mean()), float(part.sd())) if part.numeric else None
        try:
            mean, variance = part.moments() if part else (inf, inf)
        except LambethError:
            return None
        return mean, abs(variance) ** 0.5

    def probability(self, path: Path, value: Value) -> float | None:
        part = self.parts.get(path)
        law = part.distribution() if isinstance(part, Part) else part
        return exp(float(law.score(value))) if law and law.finite else None


class Assessment(NamedTuple):
    conclusive: bool = False
    discrepancy: str | None = None
    is_needed: bool = True

    def report(self, answer: Answer, subject: str, remedy: str) -> None:
        answer.statistics["checked"] = self.conclusive
        answer.needs_checking = self.is_needed and not self.conclusive
        if self.discrepancy:
            message = f"{subject} is a poor fit to this posterior: {self.discrepancy}. {remedy}"
            answer.doubt(Doubt.POOR_APPROXIMATION, message)


class ClaimedPart(NamedTuple):
    name: str
    mean: float
    sd: float
    discrete: bool
    column: int


def assess(graph: Graph, claim: Claim) -> Assessment:
    """Compare a claim with the true density, unless the model is too large. No seed affects it."""
    continuous = sum(prod(each.shape) for each in graph.choices if each.kind is float)
    if continuous > 2 * MOST_COORDINATES or graph.width > MOST_WORK:
        return Assessment()
    with suppress(Unsupported, np.linalg.LinAlgError), np.errstate(all="ignore"):
        if of_kind(flatten(graph.body), Recurrence):
            graph = unroll(graph, _LONGEST_SCAN)
        outputs, parts = _claimed_parts(graph, claim)
        if parts:
            values = claim.values()
            if claim.coordinates and claim.coordinates.keys() <= {*graph.choices}:
                values = _values_at(graph, outputs, claim.coordinates)
            density = TrueDensity(graph, outputs, centred_choices(graph, values, HINTS))
            return MomentCheck(density, parts, claim).run(values)
    return Assessment()


def _values_at(
    graph: Graph, outputs: Sequence[NodeArray], coordinates: Mapping[Choice, Floats]
) -> Contents:
    """The values of the continuous choices. A discrete choice that bounds one is taken as zero."""
    density = TrueDensity(graph, outputs, {*coordinates})
    cells = density.cells.items()
    columns = [coordinates.get(each, np.zeros((HINTS, prod(cell.shape)))) for each, cell in cells]
    contents = density.contents(np.hstack(columns))
    return {choice: contents[choice] for choice in coordinates}


def _claimed_parts(graph: Graph, claim: Claim) -> tuple[list[NodeArray], list[ClaimedPart]]:
    """The result's arrays of numbers, and what is claimed of their entries."""
    outputs: list[NodeArray] = []
    claimed: list[tuple[str, tuple[float, float] | None, bool]] = []
    for path, leaf in result_leaves(graph.result, graph.predicts).items():
        if type(leaf) is GuardedUnion and is_known(leaf.options):
            names = [*map(show, leaf.options)]
            for name, option in dict(zip(names, leaf.options, strict=True)).items():
                tests = (leaf.place.equals(at) for at, each in enumerate(names) if each == name)
                outputs.append(NodeArray(reduce(Node.__or__, tests), ()))
                chance = claim.probability(path, option)
                moments = None if chance is None else (chance, sqrt(abs(chance * (1 - chance))))
                claimed.append((f"({name_of(path)} is {name})", moments, True))
            continue
        layout = ResultLayout(leaf)
        for keys, slot in layout.paths.items():
            outputs.append(array := layout.outputs[slot])
            for place in np.ndindex(array.shape):
                whole, discrete = (*path, *keys, *place), array.element.kind is not float
                claimed.append((name_of(whole), claim.moments(whole), discrete))
    return outputs, [
        ClaimedPart(name, *moments, discrete, column)
        for column, (name, moments, discrete) in enumerate(claimed)
        if moments and np.isfinite(moments).all()
    ]


class MomentCheck:
    def __init__(self, density: TrueDensity, parts: Sequence[ClaimedPart], claim: Claim) -> None:
        self.density, self.parts, self.claim = density, parts, claim
        self.effort = min(max(_CHEAP_WORK / density.work, _LEAST_EFFORT), 1)
        self.random: Generator = np.random.default_rng(0)
        _, self.means, self.sds, self.discrete, self.columns = map(
            np.array, zip(*parts, strict=True)
        )

    def run(self, values: Contents) -> Assessment:
        proposal, sample = self._proposal(self._hints(values)), None
        for _ in range(_ROUNDS):
            if not (sample := proposal.draw(int(_DRAWS * self.effort**0.5), self.random)):
                return Assessment()
            if effective_size(sample.shares) > _ENOUGH:
                break
            proposal.adapt()
        assert sample is not None
        if effective_size(sample.shares) < _ENOUGH or any(self._discrepancies(sample, -1.0)):
            sample = proposal.draw(int(_CONFIRMING_DRAWS * self.effort), self.random) or sample
        conclusive = effective_size(sample.shares) >= _FEWEST
        claimed = self.claim.log_evidence
        excess = 0.0 if claimed is None else sample.log_evidence - claimed
        # Weights seldom overstate the evidence, so an excess counts however few of them there are.
        if not conclusive and excess < EVIDENCE_TOLERANCE:
            return Assessment()
        # Below a bound, or with no draws to start from, it is the search that has missed mass.
        if (self.claim.is_bound or not values) and excess < -EVIDENCE_TOLERANCE:
            return Assessment()
        found = next(self._discrepancies(sample, 1.0), None)
        return Assessment(conclusive or bool(found), found)

    def _hints(self, values: Contents) -> Floats:
        columns = []
        for choice, cell in self.density.cells.items():
            shape = HINTS, prod(cell.shape)
            own = (self.claim.coordinates or {}).get(choice)
            if choice in self.density.standardised:
                own = None
            elif own is None and choice in values:
                own = self.density.coordinates(choice, values, HINTS)
            if own is None and choice.count < inf:
                low = (0 if choice.kind is bool else choice.low) - 0.5
                own = self.random.uniform(low, low + choice.count, shape)
            own = self.random.standard_normal(shape) if own is None else own.reshape(shape)
            columns.append(np.where(np.isfinite(own), own, np.nan_to_num(np.nanmedian(own, 0))))
        return np.hstack(columns)

    def _proposal(self, hints: Floats) -> AdaptiveProposal:
        sds = hints.std(0)
        home = Region(hints.mean(0), np.where(sds > 0, sds, 1.0))
        prior = prior_region(self.density.log_prior, home)
        typical = float(np.sort(self._weigh(hints[:: HINTS // 100]))[75])
        cells = self.density.cells.items()
        rounded = np.concatenate([[each.kind is not float] * prod(x.shape) for each, x in cells])
        search = PeakSearch(
            self._weigh, home, prior, rounded.astype(bool), typical, self.random, self.effort
        )
        modes = search.find_modes()
        components = [*map(StudentComponent.over, (prior, home, *modes))]
        covariance = np.cov(hints.T) + np.diag(1e-9 * home.sds**2 + (sds == 0))
        components[1] = StudentComponent(home.centre, np.linalg.cholesky(covariance))
        return AdaptiveProposal(self._weigh, components)

    def _results(self, points: Floats) -> Floats:
        return np.asarray(self.density.results(points)[:, self.columns])

    def _weigh(self, points: Floats) -> Floats:
        logs = self.density.log_density(points)
        if self.claim.relabels:
            logs[are_relabelled(self._results(points), self.means, self.sds)] = -inf
        return logs

    def _discrepancies(self, sample: WeightedPoints, caution: float) -> Iterator[str]:
        """Differences beyond the tolerances by `caution` standard errors, the worst first."""
        shares, results = sample.shares, self._results(sample.points)
        count = effective_size(shares)
        gaps = results - (means := shares @ results)
        sds = np.sqrt(shares @ gaps**2)
        scales = np.maximum(sds, self.sds)
        # A value that no draw took may still have a probability of a few in `count`.
        unseen = np.where(self.discrete, 1 / count, 0) + 1e-9 * abs(means)
        mean_errors = np.maximum(np.sqrt(shares**2 @ gaps**2), scales / sqrt(count)) + unseen
        sd_errors = np.maximum(np.sqrt(shares**2 @ ((gaps / sds) ** 2 - 1) ** 2) / 2, count**-0.5)
        ratios = np.log(self.sds / sds)
        ratios[(sds <= 1e-9 * abs(means)) | ((ratios > 0) & (count < _FEWEST))] = 0
        # Where the weights hold less mass than is claimed, they may be what is wrong.
        claimed = self.claim.log_evidence
        slack = 0 if claimed is None else min(max(claimed - sample.log_evidence, 0), 0.5)

        def excess(gap: Floats, tolerance: Floats | float, error: Floats) -> Floats:
            # Of many parts, some are a few errors out by chance.
            limit = np.maximum(tolerance + caution * error, (3 + 1.5 * caution) * error)
            return np.nan_to_num(abs(gap) / limit)

        scores = np.maximum(
            excess(self.means - means, (MEAN_TOLERANCE + slack) * sds, mean_errors),
            excess(ratios, log(SD_FACTOR) + slack / 2, sd_errors),
        )
        scores[self.discrete & (count < _FEWEST)] = 0
        if scores[worst := int(scores.argmax())] > 1:
            part = self.parts[worst]
            yield (
                f"it gives {part.name} {describe_moments(part.mean, part.sd)}, but importance "
                f"sampling suggests {describe_moments(means[worst], sds[worst])}"
            )
        if claimed is not None and count >= _FEWEST:
            gap = sample.log_evidence - claimed
            if not self.claim.is_bound and abs(gap) > EVIDENCE_TOLERANCE + caution / sqrt(count):
                yield (
                    f"it gives a log evidence of {claimed:.1f}, but importance sampling suggests "
                    f"{sample.log_evidence:.1f}"
                )


def are_relabelled(results: Floats, means: Floats, sds: Floats) -> NDArray[np.bool_]:
    """Which rows of results are far from some means, but near them in another order."""
    far = np.asarray((abs(results - means) > _FAR * sds).any(1))
    near = abs(results[far, :, None] - means) <= _FAR * sds
    is_matched = np.asarray(near.any(1)) & near.any(2)
    far[far] = is_matched.all(1)
    return far


def describe_moments(mean: float, sd: float) -> str:
    digits = 2 + int(np.clip(np.log10(abs(mean) / sd), 0, 8)) if mean and sd else 2
    return f"the mean {mean:.{digits + 1}g} and the sd {sd:.2g}"
