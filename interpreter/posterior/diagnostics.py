"""Whether an answer can be trusted, and if not, why and what to try."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from heapq import nlargest
from itertools import islice
from math import inf, sqrt
from typing import Any

import numpy as np

from ...stdlib.numeric import TINY
from ...stdlib.weights import Weights, effective_size, systematic_resample
from .algorithm_output import Answer
from .draws import Draws, concatenate
from .ess_and_rhat import (
    HEAVY_TAIL,
    LONGEST_CHAIN,
    Mixing,
    drift,
    is_heavy_tailed,
    mixing,
    pareto_k,
)
from .findings import ABOUT_THE_PROGRAM, Doubt, Finding, overflow_finding
from .latent_mixing import (
    HOPELESS_R_HAT,
    LOG_JOINT,
    began_far_below,
    began_far_off,
    find_settled,
    has_run_away,
    have_settled_apart,
    latent_mixing,
    log_joint_mixing,
)
from .result_parts import Array
from .sampled_parts import SampledPart, roots_of
from .suspect_values import value_doubts

HIGHEST_R_HAT = 1.05
HIGHEST_HIDDEN_R_HAT = 1.1
"""For the log joint density, which mixes more slowly than most results."""
FEWEST_EFFECTIVE = 100
FEWEST_ANCESTORS = 50
_SWAPPING = " If these are a mixture's components, which can trade places, return them sorted."
_BUILT_DRAWS = 40_000
"""Building results costs more than compiled sampling did, so longer runs are thinned for it."""
_MAIN_PARTS = 24
_RANKED_DRAWS = 200_000
"""Of very many parts, those that drift most are examined closely, up to so many draws in all."""


class Diagnostics:
    """An answer's diagnostics. A driver needs only `healthy`, `error` and `shortfall`."""

    def __init__(self, answer: Answer, algorithm: str = "") -> None:
        self.answer = answer
        self.algorithm = algorithm
        self.sampled = bool(answer.chains) and not (answer.exact or answer.mode or answer.marginals)
        self._mixing: dict[SampledPart, Mixing | None] = {}

    @property
    def healthy(self) -> bool:
        """Whether sampling went well, whatever the faults of the program."""
        return all(finding.kind in ABOUT_THE_PROGRAM for finding in self.findings)

    @cached_property
    def error(self) -> float:
        """The worst Monte Carlo error of any part's mean, in posterior standard deviations."""
        whole = ((x, found) for x, found in self._part_mixing if x.numeric and x.rows is None)
        errors = [found.error / sd for x, found in whole if 0 < (sd := float(x.sd())) < inf]
        return max([1 / sqrt(self.ess or inf), *errors])

    @property
    def shortfall(self) -> float:
        """The factor by which the draws must grow to reach a sufficient effective sample size."""
        if (self.r_hat or 1) > HOPELESS_R_HAT:
            return inf
        counted = self.answer.statistics.get("effective_ancestors")
        return (FEWEST_ANCESTORS if counted else FEWEST_EFFECTIVE) / (self.ess or inf)

    @cached_property
    def draws(self) -> Draws:
        return concatenate(self.answer.chains)

    @cached_property
    def weights(self) -> Array:
        if self.draws.log_weights is None:  # Filling in millions would cost as much as drawing.
            return np.broadcast_to(1 / max(len(self.draws), 1), len(self.draws))
        return weights_of(self.draws)

    @cached_property
    def roots(self) -> list[SampledPart]:
        return roots_of(self.draws, self.weights)

    @cached_property
    def main_parts(self) -> list[SampledPart]:
        """Some leaves from all over the result. Of a long run they hold only some draws."""
        roots, count = self.roots, len(self.draws)
        if count > _BUILT_DRAWS and any(root.needs_building for root in roots):
            rows = systematic_resample(self.weights, _BUILT_DRAWS // 2, 0.5)
            return Diagnostics(Answer([self.draws.at(rows)])).main_parts
        blocks = [block for root in roots for block in root.blocks()]
        blocks = blocks[:: len(blocks) // _MAIN_PARTS + 1]
        room = _MAIN_PARTS // max(len(blocks), 1) + 1
        return [leaf for block in blocks for leaf in islice(block.leaves(), room)]

    @property
    def is_constant(self) -> bool:
        """Whether every draw has the same result."""
        columns = [*map(_numbers, self.main_parts)]
        return bool(columns) and all(x is not None and x.min() == x.max() for x in columns)

    @cached_property
    def kurtosis(self) -> float:
        """The greatest of any main part. It says how slowly that part's sd is learned."""
        found = [1.0]
        for part in self.main_parts:
            if part.numeric and 0 < (sd := part.sd()) < inf:
                squares = ((part.numbers - part.mean()) / sd) ** 2
                found.append(float((part.weights * squares) @ squares))
        return max(found)

    @cached_property
    def ess(self) -> float | None:
        """The least effective sample size of any part. For chains whose result never varied it is
        that of their log joint density and latent choices, or None if those never varied."""
        if not self.sampled:
            return None
        if self.answer.markov:
            found = [each for _, each in self._part_mixing or self._hidden_mixing]
            return min((each.ess for each in found), default=None)
        statistics = self.answer.statistics
        ancestors = statistics.get("effective_ancestors") or statistics.get("ess") or inf
        return min(effective_size(self.weights), ancestors)

    @cached_property
    def r_hat(self) -> float | None:
        return max((each.r_hat for _, each in self._part_mixing if each.r_hat), default=None)

    @cached_property
    def pareto_k(self) -> float | None:
        """The worse Pareto k of the final weights and of those that the algorithm resampled by."""
        logs = self.draws.log_weights if self.sampled else None
        shapes = self.answer.statistics.get("pareto_k"), None if logs is None else pareto_k(logs)
        return max((shape for shape in shapes if shape is not None), default=None)

    @cached_property
    def findings(self) -> list[Finding]:
        doubts = self._chain_doubts if self.answer.markov else self._weight_doubts
        return [
            *self.answer.findings,
            *(doubts() if self.sampled else ()),
            *value_doubts(self.answer),
        ]

    def add(self, finding: Finding) -> None:
        """Record a doubt that was raised after the answer had been made."""
        self.findings.append(finding)
        self.answer.findings.append(finding)

    def withdraw(self, finding: Finding) -> None:
        self.answer.findings.remove(finding)
        self.forget_findings()

    def forget_findings(self) -> None:
        """Have the findings worked out again, after a change to the answer."""
        vars(self).pop("findings", None)

    @property
    def warnings(self) -> list[str]:
        return [finding.message for finding in self.findings]

    def figures(self) -> dict[str, Any]:
        own = {"ess": self.ess, "r_hat": self.r_hat, "pareto_k": self.pareto_k, "error": self.error}
        known = {name: value for name, value in own.items() if value is not None}
        kinds = [finding.kind.value for finding in self.findings]
        return {**self.answer.statistics, **known, "warnings": self.warnings, "findings": kinds}

    def of(self, part: SampledPart) -> Mixing | None:
        """The diagnostics of one part. None if it is constant, or has nothing to measure."""
        if part not in self._mixing:
            self._mixing[part] = self._measure(part) if self.sampled else None
        return self._mixing[part]

    def _measure(self, part: SampledPart) -> Mixing | None:
        if (numbers := _numbers(part)) is None:
            return None
        if self.answer.markov:
            found = mixing(self._resampled_chains(self._fill_gaps(part, numbers)))
            return found and found._replace(error=found.error / part.share)
        if not numbers.min() < numbers.max():
            return None
        assert self.ess is not None
        ess = self.ess * part.share
        if not part.numeric:
            return Mixing(ess, inf)
        sd = float(part.sd())
        if self.draws.log_weights is not None and 0 < sd < inf:
            # The heaviest draws may also be the furthest out, as where a branch is rare.
            terms = part.weights * (numbers - part.mean()) / sd
            ess = min(ess, 1 / max(float(terms @ terms), TINY))
        return Mixing(ess, sd / sqrt(ess))

    def _fill_gaps(self, part: SampledPart, numbers: Array) -> Array:
        """A part's numbers for every draw, with its mean where a draw lacks the part."""
        if part.rows is None:
            return numbers
        filled = np.full((len(self.draws), *numbers.shape[1:]), numbers.mean(0))
        filled[part.rows] = numbers
        return filled

    def by_chain(self, column: Array) -> Array:
        """A column with one row for each chain, all cut to the shortest."""
        lengths = [len(chain) for chain in self.answer.chains if len(chain)]
        if min(lengths) == max(lengths):
            return column.reshape(len(lengths), -1, *column.shape[1:])
        return np.stack(
            [each[: min(lengths)] for each in np.split(column, np.cumsum(lengths)[:-1])]
        )

    def _resampled_chains(self, column: Array) -> Array:
        """A column by chain, resampled by weight, since light draws would hide a stuck chain."""
        chains = self.by_chain(column)
        if self.draws.log_weights is None:
            return chains
        pairs = zip(chains, self.by_chain(self.weights), strict=True)
        return np.stack(
            [each[systematic_resample(masses, len(each), 0.5)] for each, masses in pairs]
        )

    @cached_property
    def _part_mixing(self) -> list[tuple[SampledPart, Mixing]]:
        if not (self.sampled and self.answer.markov):
            return []
        if len(self.draws) > _BUILT_DRAWS and any(root.needs_building for root in self.roots):
            some = slice(None, None, 2 * len(self.draws) // _BUILT_DRAWS | 1)
            thinned = [
                Draws(chain.values[some], predicts=chain.predicts and chain.predicts[some])
                for chain in self.answer.chains
            ]
            return Diagnostics(Answer(thinned, markov=True))._part_mixing
        blocks = [block for root in self.roots for block in root.blocks()]
        most = max(_RANKED_DRAWS // min(len(self.draws), 4 * LONGEST_CHAIN), 4)
        if sum(block.numbers[0].size if block.numeric else 1 for block in blocks) <= most:
            parts = [leaf for block in blocks for leaf in block.leaves()]
        else:
            suspects = (each for block in blocks for each in self._drifting_parts(block, most))
            parts = [part for _, part in nlargest(most, suspects, key=lambda each: each[0])]
        return [(part, found) for part in parts if (found := self.of(part))]

    def _drifting_parts(self, block: SampledPart, most: int) -> Iterator[tuple[float, SampledPart]]:
        if (numbers := _numbers(block)) is None:
            return
        drifts = drift(
            self._resampled_chains(self._fill_gaps(block, numbers).reshape(len(self.draws), -1))
        )
        for index in np.argsort(-drifts)[:most]:
            part = block
            for key in np.unravel_index(index, numbers.shape[1:] or (1,))[: numbers.ndim - 1]:
                part = part.children[int(key)]
            yield drifts[index], part

    @cached_property
    def _hidden_mixing(self) -> list[tuple[str, Mixing]]:
        """Latent choices may rightly differ between chains, as a mixture's labels do, so they are
        read only if the result shows nothing."""
        chains = [chain for chain in self.answer.chains if len(chain)]
        found = [(LOG_JOINT, joint)] if (joint := log_joint_mixing(chains)) else []
        return (
            found
            if self._part_mixing
            else [*found, *latent_mixing(chains, self.answer.always_made)]
        )

    def _chain_doubts(self) -> Iterator[Finding]:
        statistics, many = self.answer.statistics, len(self.answer.chains) > 1
        others = self._advise("nuts", "parallel-tempering")
        told = any(each.kind is Doubt.OVERFLOW for each in self.answer.findings)
        if not told and any(map(has_run_away, self.answer.chains)):
            yield overflow_finding("its log joint density passed 1e30")
        whole = (part for part, _ in self._part_mixing if len(part.column) == len(self.draws))
        numbers = (self.by_chain(part.numbers) for part in whole if part.numeric)
        if any(map(began_far_below, self.answer.chains)) or any(map(began_far_off, numbers)):
            yield Finding(
                Doubt.BURN_IN,
                "A chain was still climbing towards the posterior when its burn-in ended, so its "
                "first draws are not from the posterior. Try a longer burn.",
            )
        if not (watched := [(part.name, each) for part, each in self._part_mixing]):
            if statistics.get("move_rate") == 0 and len(self.draws) > 100 and not many:
                yield Finding(
                    Doubt.STUCK, f"The chain is stuck: it never moved. Try several chains{others}."
                )
            if not (watched := self._hidden_mixing):
                return
        apart = [each for each in watched if (each[1].r_hat or 0) > HIGHEST_R_HAT]
        if not apart:
            apart = [x for x in self._hidden_mixing if (x[1].r_hat or 0) > HIGHEST_HIDDEN_R_HAT]
            # The weights of modes that give the same result do not matter.
            if apart and len(find_settled(self.answer.chains)) == len(self.answer.chains) > 1:
                apart = []
        if apart:
            yield self._disagreement(*max(apart, key=lambda each: each[1].r_hat or 0))
        name, worst = min(watched, key=lambda each: each[1].ess)
        # Between chains that are far apart, the effective size only counts the chains.
        if worst.ess < FEWEST_EFFECTIVE and not (many and self.shortfall == inf):
            yield self._too_few(f"The effective sample size of {name}", worst.ess, ".")

    def _disagreement(self, name: str, worst: Mixing) -> Finding:
        chains = [chain for chain in self.answer.chains if len(chain)]
        others = self._advise("nuts", "parallel-tempering")
        part = next((part for part, each in self._part_mixing if each is worst), None)
        numbers = _numbers(part) if part and len(part.column) == len(self.draws) else None
        if (
            numbers is not None
            and (worst.r_hat or 0) > HOPELESS_R_HAT
            and have_settled_apart(self.by_chain(numbers), chains)
        ):
            remedy = self._advise("parallel-tempering")
            in_vector = part is not None and any(type(key) is int for key in part.path)
            return Finding(
                Doubt.SEPARATE_MODES,
                f"The chains disagree about {name} (R-hat {worst.r_hat:.2f}, where 1.00 is "
                "agreement). Each has settled in one of several modes, whose weights are unknown. "
                f"Try a prior or a condition that leaves one mode{remedy}." + _SWAPPING * in_vector,
            )
        if worst.r_hat == inf and len(self.draws) > 100:
            return Finding(
                Doubt.STUCK,
                f"The chains are stuck: {name} stays at a different value in each, so these "
                f"estimates are not the posterior. Try softer constraints{others}.",
            )
        who = "The chains disagree" if len(chains) > 1 else "The chain's two halves disagree"
        is_entry = part is not None and bool(part.path) and type(part.path[-1]) is int
        return Finding(
            Doubt.CHAINS_DISAGREE,
            f"{who} about {name} (R-hat {worst.r_hat:.2f}, where 1.00 is agreement), so these "
            f"estimates may be far off. Try more samples and a longer burn{others}."
            + _SWAPPING
            * is_entry,
        )

    def _weight_doubts(self) -> Iterator[Finding]:
        ess, logs = self.ess or 0, self.draws.log_weights
        resampled = self.answer.statistics.get("pareto_k") or 0
        if resampled > HEAVY_TAIL or (logs is not None and is_heavy_tailed(logs)):
            yield Finding(
                Doubt.HEAVY_TAILS,
                f"The weights are heavy-tailed (Pareto k {self.pareto_k or inf:.2f}): a few runs "
                "decide the answer, as when the data are far from the prior. "
                f"Try more samples{self._advise('rmh', 'nuts', 'parallel-tempering')}.",
            )
        if ess >= len(self.draws) / 2 > 1:
            return
        if self.answer.statistics.get("effective_ancestors"):
            if ess < FEWEST_ANCESTORS:
                yield Finding(
                    Doubt.PARTICLES_COLLAPSED,
                    f"The particles have collapsed: in effect they descend from {ess:.0f} of the "
                    "first ones, so the evidence and the estimates of early choices may be far "
                    f"off. Try more particles"
                    f"{self._advise('rmh', 'pgas', 'tempered-smc')}.",
                )
        elif ess < FEWEST_EFFECTIVE:
            yield self._too_few("The effective sample size", ess, f"{self._advise('smc', 'rmh')}.")

    def _advise(self, *algorithms: str) -> str:
        """The end of a sentence of advice: those algorithms that are untried and could run."""
        statistics = self.answer.statistics
        spent = {self.algorithm, *statistics.get("tried", ()), *statistics.get("unsuited", ())}
        if "not_staged" in statistics:
            spent.add("nuts")
        names = [name for name in algorithms if name not in spent]
        return f", or {' or '.join(names)}" if names else ""

    def _too_few(self, subject: str, ess: float, ending: str) -> Finding:
        wanted = int(float(f"{len(self.draws) * 4 * FEWEST_EFFECTIVE / ess:.1g}"))
        return Finding(
            Doubt.LOW_ESS,
            f"{subject} is low: {len(self.draws):,} draws are worth {ess:.0f} independent ones, so "
            f"estimates are rough. Try {wanted:,} samples or more{ending}",
        )


def weights_of(draws: Draws) -> Array:
    logs = draws.log_weights
    if logs is None:
        return np.full(len(draws), 1 / max(len(draws), 1))
    return Weights(logs).shares()


def _numbers(part: SampledPart) -> Array | None:
    """A part's draws as numbers. Other values are replaced by their rank in frequency."""
    if part.numeric:
        return part.numbers
    if part.codes is None:
        return None
    places = part.codes[1]
    ranks = np.argsort(np.argsort(-np.bincount(places), kind="stable"))
    # Rare values are pooled, or each chain would seem to differ by those that it alone has met.
    return np.asarray(np.minimum(ranks, 3)[places])
