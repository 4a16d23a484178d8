"""Whether an answer can be trusted, and if not, why and what to try."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from math import inf
from typing import Any

from .algorithm_output import Answer
from .ess_and_rhat import (
    HEAVY_TAIL,
    Mixing,
    is_heavy_tailed,
)
from .findings import ABOUT_THE_PROGRAM, Doubt, Finding, overflow_finding
from .latent_mixing import (
    HOPELESS_R_HAT,
    began_far_below,
    began_far_off,
    find_settled,
    has_run_away,
    have_settled_apart,
)
from .sample_measures import SampleMeasures, numbers_of
from .suspect_values import value_doubts

HIGHEST_R_HAT = 1.05
HIGHEST_HIDDEN_R_HAT = 1.1
"""For the log joint density, which mixes more slowly than most results."""
FEWEST_EFFECTIVE = 100
FEWEST_ANCESTORS = 50
_SWAPPING = " If these are a mixture's components, which can trade places, return them sorted."


class Diagnostics(SampleMeasures):
    """An answer's diagnostics. A driver needs only `healthy`, `error` and `shortfall`."""

    def __init__(self, answer: Answer, algorithm: str = "") -> None:
        super().__init__(answer)
        self.algorithm = algorithm

    @property
    def healthy(self) -> bool:
        """Whether sampling went well, whatever the faults of the program."""
        return all(finding.kind in ABOUT_THE_PROGRAM for finding in self.findings)

    @property
    def shortfall(self) -> float:
        """The factor by which the draws must grow to reach a sufficient effective sample size."""
        if (self.r_hat or 1) > HOPELESS_R_HAT:
            return inf
        counted = self.answer.statistics.get("effective_ancestors")
        return (FEWEST_ANCESTORS if counted else FEWEST_EFFECTIVE) / (self.ess or inf)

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
        numbers = numbers_of(part) if part and len(part.column) == len(self.draws) else None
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
        # A good proposal's weights are so nearly tied that any larger ones look like a tail.
        is_even = "learned_proposal" in self.answer.statistics and ess > len(self.draws) / 4
        if resampled > HEAVY_TAIL or (logs is not None and not is_even and is_heavy_tailed(logs)):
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
        # Without a graph there are no gradients, but the structure may give moves.
        instead = {"nuts": "rjmcmc"} if "not_staged" in statistics else {}
        if self.algorithm == "rjmcmc":
            ladder = "rjmcmc with a higher number-of-temperatures"
            instead = {"nuts": "rjmcmc", "parallel-tempering": ladder}
        names = [name for x in algorithms if (name := instead.get(x, x)) not in spent]
        return f", or {' or '.join(names)}" if names else ""

    def _too_few(self, subject: str, ess: float, ending: str) -> Finding:
        wanted = int(float(f"{len(self.draws) * 4 * FEWEST_EFFECTIVE / ess:.1g}"))
        return Finding(
            Doubt.LOW_ESS,
            f"{subject} is low: {len(self.draws):,} draws are worth {ess:.0f} independent ones, so "
            f"estimates are rough. Try {wanted:,} samples or more{ending}",
        )
