"""What an answer's draws are worth: effective sizes, R-hat, errors and the tail of the weights."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from heapq import nlargest
from itertools import islice
from math import inf, sqrt

import numpy as np

from ...stdlib.numeric import TINY
from ...stdlib.weights import Weights, effective_size, inner, systematic_resample
from .algorithm_output import Answer
from .draws import Draws, concatenate
from .ess_and_rhat import (
    LONGEST_CHAIN,
    Mixing,
    drift,
    mixing,
    pareto_k,
)
from .latent_mixing import (
    LOG_JOINT,
    latent_mixing,
    log_joint_mixing,
)
from .result_parts import Array
from .sampled_parts import SampledPart, roots_of

_BUILT_DRAWS = 40_000
"""Building results costs more than compiled sampling did, so longer runs are thinned for it."""
ROUGH_SD = 0.18
"""The relative Monte Carlo error above which an sd is not to be trusted."""
_FEW_VALUES, _MANY_EFFECTIVE = 8, 2000
_MAIN_PARTS = 24
_RANKED_DRAWS = 200_000
"""Of very many parts, those that drift most are examined closely, up to so many draws in all."""


class SampleMeasures:
    """The measures of one answer. Each is worked out when it is first read."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        self.sampled = bool(answer.chains) and not (answer.exact or answer.mode or answer.marginals)
        self._mixing: dict[SampledPart, Mixing | None] = {}

    @cached_property
    def error(self) -> float:
        """The worst Monte Carlo error of any part's mean, in posterior standard deviations."""
        whole = ((x, found) for x, found in self._part_mixing if x.numeric and x.rows is None)
        errors = [found.error / sd for x, found in whole if 0 < (sd := float(x.sd())) < inf]
        return max([1 / sqrt(self.ess or inf), *errors])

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
            return SampleMeasures(Answer([self.draws.at(rows)])).main_parts
        blocks = [block for root in roots for block in root.blocks()]
        blocks = blocks[:: len(blocks) // _MAIN_PARTS + 1]
        room = _MAIN_PARTS // max(len(blocks), 1) + 1
        return [leaf for block in blocks for leaf in islice(block.leaves(), room)]

    @property
    def is_constant(self) -> bool:
        """Whether every draw has the same result."""
        columns = [*map(numbers_of, self.main_parts)]
        return bool(columns) and all(x is not None and x.min() == x.max() for x in columns)

    @cached_property
    def kurtosis(self) -> float:
        """The greatest of any main part. It says how slowly that part's sd is learned."""
        return max([1.0, *self._kurtoses.values()])

    @cached_property
    def _kurtoses(self) -> dict[SampledPart, float]:
        found = {}
        for part in self.main_parts:
            if part.numeric and 0 < (sd := part.sd()) < inf:
                squares = ((part.numbers - part.mean()) / sd) ** 2
                found[part] = inner(part.weights * squares, squares)
        return found

    @cached_property
    def unsettled_part(self) -> SampledPart | None:
        """A part with many values whose sd rests on a few far draws, of which more would tell."""
        for part, kurtosis in self._kurtoses.items():
            ess = own.ess if (own := self.of(part)) else inf
            is_rough = ess < min((kurtosis - 1) / (2 * ROUGH_SD) ** 2, _MANY_EFFECTIVE)
            if is_rough and len(np.unique(part.numbers)) > _FEW_VALUES:
                return part
        return None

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

    def of(self, part: SampledPart) -> Mixing | None:
        """The diagnostics of one part. None if it is constant, or has nothing to measure."""
        if part not in self._mixing:
            self._mixing[part] = self._measure(part) if self.sampled else None
        return self._mixing[part]

    def _measure(self, part: SampledPart) -> Mixing | None:
        if (numbers := numbers_of(part)) is None:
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
            ess = min(ess, 1 / max(inner(terms, terms), TINY))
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
            return SampleMeasures(Answer(thinned, markov=True))._part_mixing
        blocks = [block for root in self.roots for block in root.blocks()]
        most = max(_RANKED_DRAWS // min(len(self.draws), 4 * LONGEST_CHAIN), 4)
        if sum(block.numbers[0].size if block.numeric else 1 for block in blocks) <= most:
            parts = [leaf for block in blocks for leaf in block.leaves()]
        else:
            suspects = (each for block in blocks for each in self._drifting_parts(block, most))
            parts = [part for _, part in nlargest(most, suspects, key=lambda each: each[0])]
        return [(part, found) for part in parts if (found := self.of(part))]

    def _drifting_parts(self, block: SampledPart, most: int) -> Iterator[tuple[float, SampledPart]]:
        if (numbers := numbers_of(block)) is None:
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


def weights_of(draws: Draws) -> Array:
    logs = draws.log_weights
    if logs is None:
        return np.full(len(draws), 1 / max(len(draws), 1))
    return Weights(logs).shares()


def numbers_of(part: SampledPart) -> Array | None:
    """A part's draws as numbers. Other values are replaced by their rank in frequency."""
    if part.numeric:
        return part.numbers
    if part.codes is None:
        return None
    places = part.codes[1]
    ranks = np.argsort(np.argsort(-np.bincount(places), kind="stable"))
    # Rare values are pooled, or each chain would seem to differ by those that it alone has met.
    return np.asarray(np.minimum(ranks, 3)[places])
