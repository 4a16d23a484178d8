"""Runs whose choices a learned proposal makes, a choice of every run at a time.

Each choice multiplies its run's weight by prior over proposal, so the answer is exact however poor
the network is. Some runs are left to the prior altogether, which bounds the product of those ratios
(Hesterberg, 1995). Which runs those are is summed out: at each choice, the prior has the share of
the proposal that the run's choices so far give it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain, count, repeat
from math import log
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ....stdlib.distributions.base import SCALARS
from ....stdlib.errors import LambethError
from ....stdlib.matrix.arrays import Array
from ....stdlib.numeric import INF
from ....stdlib.values import Value
from ....stdlib.weights import Indices, LogWeight, Weights, weight
from ...posterior.draws import Draws
from ...runtime.error_positions import locate
from ...runtime.pauses import DISTRIBUTION, LOG_JOINT, LOG_WEIGHT, RESULT, Pause, dead, site_of
from ...syntax.core_tree import Site
from ..core.particles import BARRIER, Particles
from ..traces.runner import Runner
from ..traces.trace_snapshots import observed_weight
from .choice_layout import ChoiceColumns, PlacedChoices
from .choice_priors import COUNT, LISTED, OPAQUE, REAL, PriorColumns, describe_prior
from .network import STATE, ChoiceInputs, ChoiceLaw, Layers, log_ratios, log_sum
from .proposal import AppliedProposal
from .vector_parts import first_part, is_part, noise_parts, whole_score

PRIOR_RUNS = 0.01
"""The share of runs that are left to the prior."""
_DOUBT = 0.75
"""A network may be too sure of a listed value. So about this many choices in a run come from a
flattened copy of its proposal, in which the runners-up are far more likely."""
_CHUNK = 1024
"""So many choices fit in the processor's cache."""


class ProposedParticles(Particles):
    """The runner pauses at choices. If it pauses at observes too, there are barriers after them.

    A proposal aims at the final posterior, which early data would wrongly resample it away from. So
    the ratios of the choices before the first observe are held back, and applied little by little.
    """

    weights: Weights

    def __init__(self, runner: Runner, applied: AppliedProposal, size: int) -> None:
        self.runner, self.applied, self.random = runner, applied, runner.source.generator
        self.network, self.layers = applied.proposal.network, Layers(applied.proposal.weights)
        self.weights, self.roots = Weights(np.zeros(size)), np.arange(size)
        self.pauses: list[Pause] = []
        self.state, self.last = np.zeros((2, size, STATE), np.float32)
        self.log_joints, self.held = np.zeros((2, size))
        self.log_odds = np.full(size, log((1 - PRIOR_RUNS) / PRIOR_RUNS))
        """That each run follows the network and not the prior, given its choices so far."""
        self.occurrences: dict[int, Array] = {}
        self.sites: dict[Any, int] = {}
        self.noises = noise_parts(applied.noise_layouts, runner.source)
        self.stage = 0

    def advance(self) -> Iterator[float | None]:
        start, run, size = self.runner.start, self.runner.run, len(self.roots)
        self.pauses = [None] * size  # type: ignore[list-item]
        firsts = [start(run) for _ in range(1 if self.runner.is_repeatable else size)]
        self._arrive([*range(size)], firsts * (size // len(firsts)))
        stages = self.applied.observations + 1
        while True:
            while rows := self._rows_at_choices():
                for first in range(0, len(rows), _CHUNK):
                    self._choose(rows[first : first + _CHUNK])
                    yield min(self.stage / stages, 0.99)
            if not (rows := [row for row, each in enumerate(self.pauses) if each[0]]):
                break
            self._observe(rows)
            self._release(1 / max(stages - self.stage - 1, 1))
            self.stage += 1
            if self._rows_at_choices():
                yield BARRIER
        self._release(1.0)

    def _rows_at_choices(self) -> list[int]:
        pauses = enumerate(self.pauses)
        return [row for row, each in pauses if each[0] and each[0].site.kind == "sample"]

    def _release(self, share: float) -> None:
        self.weights.logs += share * self.held
        self.held *= 1 - share

    def _arrive(self, rows: list[int], pauses: Sequence[Pause]) -> None:
        for row, pause in zip(rows, pauses, strict=True):
            self.pauses[row] = pause
        self._weigh(rows, [each[LOG_WEIGHT] for each in pauses])

    def _weigh(self, rows: list[int], scores: Sequence[LogWeight]) -> None:
        gained, weights = Weights.of(scores), self.weights
        weights.logs[rows] += gained.logs
        self.log_joints[rows] += gained.logs
        if gained.hits is not None:
            weights.hits = np.zeros(len(self.roots), int) if weights.hits is None else weights.hits
            weights.hits[rows] += gained.hits

    def _once_each(self, action: Callable[[int], Any], keys: Sequence[Hashable]) -> list[Any]:
        """An action on each index. Runs that are at one pause and take one value stay as one."""
        if not self.runner.is_repeatable:
            return [*map(action, range(len(keys)))]
        made = {key: action(at) for key, at in dict(zip(keys, count())).items()}
        return [*map(made.__getitem__, keys)]

    def _observe(self, rows: list[int]) -> None:
        run, pauses = self.runner.run, [*map(self.pauses.__getitem__, rows)]

        def weigh(at: int) -> tuple[LogWeight, Pause]:
            try:
                score = observed_weight(pause := pauses[at])
            except Exception as error:
                raise locate(error, site_of(pause).position) from error
            is_alive = -INF < score < INF
            return score, pause[0](run, pause, None) if is_alive else dead(site_of(pause), score)

        scores, moved = zip(*self._once_each(weigh, [*map(id, pauses)]), strict=True)
        self._weigh(rows, scores)
        self._arrive(rows, moved)

    def _choose(self, rows: list[int]) -> None:
        pauses = [self.pauses[row] for row in rows]
        pauses = [
            each if type(each[2]) in SCALARS else first_part(each, self.noises) for each in pauses
        ]
        at = np.array(rows)
        choices = self._place(at, pauses)
        given = choices.inputs(np.zeros(len(at)), np.array(self.applied.rows))
        with np.errstate(all="ignore"):
            law, is_sound = self._law_for(at, pauses, given, choices)
            proposed = choices.proposed & is_sound
            log_faith = -np.logaddexp(0, -self.log_odds[at])
            follows = proposed & (np.log(self.random.random(len(at))) < log_faith + law[0][:, 1])
            x = self._draw(law, choices)
        values, scores = self._values_at(x, follows, pauses, choices.priors)
        made = choices.values(x, scores)
        # What the network has put at a bound, or outside the support, has no weight.
        is_lost = ~(scores > -INF) | (follows & (made.place < 0) & (made.log_prior == INF))
        with np.errstate(all="ignore"):
            ratios = log_ratios(np, law, made.number, made.log_prior, made.place)
            ratios = np.where(proposed & ~is_lost, ratios, 0.0)
            added = self.network.embed(np, self.layers, given.slot, made.features, made.place)
        correction = np.logaddexp(0, self.log_odds[at])
        self.log_odds[at] += ratios
        correction -= np.logaddexp(0, self.log_odds[at])
        (self.weights.logs if self.stage else self.held)[at] += correction
        known = choices.known
        self.state[at[known]] += added[known]
        self.last[at[known]] = added[known]
        if any(map(is_part, {each[0]: each for each in pauses}.values())):
            for index in np.flatnonzero(~is_lost).tolist():
                if is_part(pauses[index]):
                    scores[index] = whole_score(pauses[index], values[index])
        self.log_joints[at] += np.where(is_lost, 0, np.minimum(scores, 1e300))
        run, lost = self.runner.run, is_lost.tolist()

        def resume(at: int) -> Pause:
            pause = pauses[at]
            return dead(site_of(pause), -INF) if lost[at] else pause[0](run, pause, values[at])

        if (made.place >= 0).any():
            labels = np.where(made.place >= 0, made.place, -1 - at).tolist()
            self._arrive(
                rows, self._once_each(resume, [*zip(map(id, pauses), labels, strict=True)])
            )
        else:
            self._arrive(rows, [*map(resume, range(len(rows)))])

    def _law_for(
        self, at: Array, pauses: list[Pause], given: ChoiceInputs, choices: PlacedChoices
    ) -> tuple[ChoiceLaw, Array]:
        """Each choice's proposal, and whether that is finite. Runs at one pause share one."""
        identities = np.array([*map(id, pauses)])
        _, own, copies = np.unique(identities, return_index=True, return_inverse=True)
        given, past = ChoiceInputs(*(each[own] for each in given)), at[own]
        law = self.network.decode(
            np, self.layers, self.applied.encoding, given, self.state[past], self.last[past]
        )
        # In double precision, masses add up to 1 closely enough for any number of runs.
        shares, weights, means, log_sds, tilts = (each.astype(float) for each in law)
        if self.network.listed:
            masses, doubt = choices.log_masses[own], _DOUBT / max(len(self.network.slot_heads), 5)
            firm, mild = (each - log_sum(np, each + masses) for each in (tilts, tilts / 3))
            tilts = np.logaddexp(firm + log(1 - doubt), mild + log(doubt))
            tilts[choices.priors.kinds[own] != LISTED] = 0
        parts = shares - log_sum(np, shares), weights - log_sum(np, weights), means, log_sds, tilts
        is_sound = np.isfinite(sum(each.sum(1) for each in parts))
        return ChoiceLaw(*(each[copies] for each in parts)), is_sound[copies]

    def _place(self, at: Array, pauses: list[Pause]) -> PlacedChoices:
        for resume in {each[0] for each in pauses} - self.sites.keys():
            self.sites[resume] = self.applied.outline.site_number(resume)
        sites, turns = np.array([self.sites[each[0]] for each in pauses]), np.zeros(len(at), int)
        for site in set(sites.tolist()):
            counts = self.occurrences.setdefault(site, np.zeros(len(self.roots), int))
            turns[sites == site] = counts[own := at[sites == site]]
            counts[own] += 1
        laws = [each[DISTRIBUTION] for each in pauses]
        known = {
            key: describe_prior(law)
            for key, law in dict(zip(map(id, laws), laws, strict=True)).items()
        }
        priors = PriorColumns([known[id(law)] for law in laws])
        return PlacedChoices(self.applied.proposal.choices, ChoiceColumns(sites, turns, priors))

    def _draw(self, law: ChoiceLaw, choices: PlacedChoices) -> Array:
        """A number or a place for each choice, from the network's part of the proposal."""
        picked = np.arange(len(law.means)), self._pick(law.log_weights)
        noise = self.random.standard_normal(len(law.means))
        x = choices.to_values(law.means[picked] + np.exp(law.log_sds[picked]) * noise)
        if (is_listed := choices.priors.kinds == LISTED).any() and self.network.listed:
            return np.where(is_listed, self._pick(law.log_tilts + choices.log_masses), x)
        return x

    def _pick(self, log_masses: Array) -> Array:
        totals = np.exp(log_masses).cumsum(1)
        points = self.random.random((len(totals), 1)) * totals[:, -1:]
        return np.asarray((totals[:, :-1] <= points).sum(1))

    def _values_at(
        self, x: Array, follows: Array, pauses: list[Pause], priors: PriorColumns
    ) -> tuple[list[Value], Array]:
        """The values and their scores. One that the prior draws replaces its entry in `x`."""
        is_wild = follows & ~(abs(x) < np.where(priors.kinds == COUNT, 2.0**52, 1e300))
        x[is_wild] = 0
        values: list[Value] = x.tolist()
        source, kinds = self.runner.source, priors.kinds.tolist()
        index = 0
        try:
            for index in np.flatnonzero(follows & (priors.kinds != REAL)).tolist():
                whole = round(values[index])
                values[index] = (
                    whole if kinds[index] == COUNT else priors.priors[index].values[whole]
                )
            for index in np.flatnonzero(~follows).tolist():
                value = values[index] = pauses[index][DISTRIBUTION].sample(source)
                if kinds[index] == LISTED:
                    x[index] = priors.priors[index].place_of(value)
                elif kinds[index] == COUNT:
                    x[index] = value + source.uniform() - 0.5
                else:
                    x[index] = value if kinds[index] != OPAQUE or type(value) is float else 0
        except LambethError as error:
            raise locate(error, site_of(pauses[index]).position) from error
        scores = [each[2].score(value) for each, value in zip(pauses, values, strict=True)]
        return values, np.where(is_wild, -INF, np.array(scores, float))

    def select(self, ancestors: Indices) -> None:
        self.pauses = [self.pauses[row] for row in np.asarray(ancestors).tolist()]
        for name in ("state", "last", "log_joints", "held", "log_odds", "roots"):
            setattr(self, name, getattr(self, name)[ancestors])
        self.occurrences = {site: counts[ancestors] for site, counts in self.occurrences.items()}

    def ends(self) -> list[Pause]:
        """The finished runs, each with its log joint density."""
        pairs = zip(self.pauses, self.log_joints.tolist(), strict=True)
        return [(*end[:LOG_JOINT], log_joint) for end, log_joint in pairs]

    def results(self) -> Draws:
        return self.runner.weighted(self.ends(), self.weights, len(self.pauses))

    def failure(self) -> Site | None:
        site: Site | None = self.pauses[0][RESULT]
        return site

    def root_ancestors(self) -> ArrayLike:
        return self.roots


def proposed_runs(runner: Runner, applied: AppliedProposal) -> Iterator[tuple[Pause, LogWeight]]:
    """Finished runs with their log weights, without end. The blocks in which they are made have
    fixed sizes, so that the runs do not depend on how many are asked for at a time."""
    for size in chain((50, 50, 100, 300, 500), repeat(1000)):
        particles = ProposedParticles(runner, applied, size)
        deque(particles.advance(), 0)
        logs, hits = particles.weights.logs.tolist(), particles.weights.hits
        weights = logs if hits is None else map(weight, hits.tolist(), logs)
        yield from zip(particles.ends(), weights, strict=True)
