"""MH kernels as values. Each leaves the posterior as it is, so any composition of them does too."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import log
from typing import Any, Self

from ....stdlib.distributions import Distribution
from ....stdlib.errors import LambethError, suggestion
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value, brief
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.findings import Doubt
from ...runtime.error_positions import located
from ...runtime.pauses import ADDRESS, DISTRIBUTION, Pause, site_of
from ..core.sampler import MoveCounts, Statistics
from ..traces.initial_runs import names_of
from ..traces.trace_snapshots import FrozenTrace, accept_selection
from .trace_mh import LMH, RMH


class Kernel:
    def step(self, sampler: MH) -> bool:
        """Try to move the sampler's chain, and say whether its run changed."""
        raise NotImplementedError

    def names(self) -> Iterator[Value]:
        """The choices that it names."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "#<kernel>"


@dataclass(frozen=True, repr=False)
class SiteKernel(Kernel):
    """Changes one choice, picked evenly among those named, or among all if `only` is None."""

    only: frozenset[Value] | None = None
    proposal: Callable[[Value], Value] | None = None
    """From a choice's value to the distribution of its next. Without one, it moves as in rmh."""

    def names(self) -> Iterator[Value]:
        return iter(self.only or ())

    def indices(self, sampler: MH) -> Sequence[int]:
        choices = sampler.trace.choices
        if self.only is None:
            return range(len(choices))
        apart, names = self.only.isdisjoint, sampler.names_of
        return [index for index, choice in enumerate(choices) if not apart(names(choice[0]))]

    def step(self, sampler: MH) -> bool:
        if self.only is None and self.proposal is None:
            return LMH.step(sampler)
        if not (indices := self.indices(sampler)):
            return False
        index, before = indices[sampler.source.below(len(indices))], FrozenTrace.of(sampler.trace)
        if not (self.propose(sampler, index) if self.proposal else sampler.propose(index)):
            return False
        return accept_selection(
            sampler.trace, before, log(len(indices) / len(self.indices(sampler)))
        )

    def propose(self, sampler: MH, index: int) -> bool:
        pause, old, old_score = sampler.trace.choices[index]
        with located(site_of(pause).position):
            forth = self.proposal_at(old, pause[DISTRIBUTION])
            value = forth.sample(sampler.source)
            if not (score := pause[DISTRIBUTION].score(value)) > -INF:
                return False
            back = self.proposal_at(value, pause[DISTRIBUTION])
            log_ratio = score - old_score + back.score(old) - forth.score(value)
        return bool(log_ratio > -INF) and sampler.trace.move(index, value, score, log_ratio)

    def proposal_at(self, value: Value, prior: Distribution) -> Distribution:
        proposed = self.proposal and self.proposal(value)
        if not isinstance(proposed, Distribution):
            raise LambethError(f"a proposal must give a distribution, not {brief(proposed)}")
        if proposed.discrete != prior.discrete:
            raise LambethError(
                f"{brief(proposed)} cannot propose for {brief(prior)}: only one is discrete"
            )
        return proposed


@dataclass(frozen=True, repr=False)
class Cycle(Kernel):
    """Each kernel in turn, so many times over."""

    kernels: tuple[Kernel, ...]
    times: int = 1

    def names(self) -> Iterator[Value]:
        return (name for kernel in self.kernels for name in kernel.names())

    def step(self, sampler: MH) -> bool:
        return sum(each.step(sampler) for _ in range(self.times) for each in self.kernels) > 0


@dataclass(frozen=True, repr=False)
class Mix(Kernel):
    """One kernel, whose index is drawn from `index`."""

    kernels: tuple[Kernel, ...]
    index: Distribution

    def names(self) -> Iterator[Value]:
        return (name for kernel in self.kernels for name in kernel.names())

    def step(self, sampler: MH) -> bool:
        kernel: Kernel = self.kernels[self.index.sample(sampler.source)]
        return kernel.step(sampler)


def as_kernel(value: Value) -> Kernel:
    if not isinstance(value, Kernel):
        raise LambethError(f"{brief(value)} is not a kernel")
    return value


@dataclass(frozen=True)
class KernelStatistics(MoveCounts):
    named: set[Value]
    """The names that the kernel and the initial values use."""
    met: set[Value]
    """The names of the choices that runs have made."""

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        super().report(parts, answer)
        met = {name for part in parts for name in part.met}
        for name in sorted(parts[0].named - met, key=str):
            hint = suggestion(str(name), (each for each in met if type(each) is str))
            answer.doubt(Doubt.MISTAKE, f"No choice is named {name}{hint or '.'}")


class MH(RMH):
    """A chain that moves by `kernel`, from a run in which named choices have `initial` values."""

    checks_names = False  # Its statistics report a name that the whole chain never meets.

    def __init__(
        self, model: Model, source: Source, *, kernel: Value = None, initial: Value = None
    ) -> None:
        super().__init__(model, source, initial=initial)
        self.kernel = SiteKernel() if kernel is None else as_kernel(kernel)
        self._names: dict[Any, tuple[Value, ...]] = {}
        self.met: set[Value] = set()

    def names_of(self, pause: Pause) -> tuple[Value, ...]:
        if (names := self._names.get(key := pause[: ADDRESS + 1])) is None:
            names = self._names[key] = names_of(pause)
            self.met.update(names)
        return names

    def step(self) -> bool:
        return self.kernel.step(self)

    def begin(self) -> None:
        super().begin()
        for pause, _, _ in self.trace.choices:
            self.names_of(pause)

    def statistics(self) -> Statistics:
        named = {*self.kernel.names(), *self.initial}
        return KernelStatistics(self.steps, self.moves, named, {*self.met})
