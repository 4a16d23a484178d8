"""MH kernels that change several choices at once: from the prior, by a proposal of the user's, or
by an involution (Green, 1995; Cusumano-Towner, Lew and Mansinghka, 2020)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isclose, log
from typing import Any

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.values import NUMBER_TYPES, Collection, Value, brief, equal, realize
from ...runtime.pauses import DISTRIBUTION, Pause
from ..traces.addressed_traces import (
    AddressedTrace,
    Values,
    address_text,
    by_address,
    check_all_met,
    log_ratio,
    run_with,
)
from ..traces.trace_snapshots import FrozenTrace
from .kernels import MH, Kernel
from .proposal_programs import Proposed, run_proposal

_DIFFERENCE = 1e-6
"""The relative step of the central differences that give a Jacobian."""


class JointKernel(Kernel):
    def names(self) -> Iterator[Value]:
        return iter(())

    def propose(self, sampler: MH, old: AddressedTrace) -> tuple[AddressedTrace, Any]:
        """A new run, and the log of its acceptance ratio."""
        raise NotImplementedError

    def step(self, sampler: MH) -> bool:
        new, ratio = self.propose(sampler, AddressedTrace.of(FrozenTrace.of(sampler.trace)))
        if accepted := bool(ratio > log(sampler.source.uniform())):
            new.frozen.restore(sampler.trace)
        return accepted


@dataclass(frozen=True, repr=False)
class BlockKernel(JointKernel):
    """Draws all the choices named from their priors."""

    only: frozenset[Value]

    def names(self) -> Iterator[Value]:
        return iter(self.only)

    def propose(self, sampler: MH, old: AddressedTrace) -> tuple[AddressedTrace, Any]:
        def is_named(key: Value, pause: Pause) -> bool:
            if key in self.only:
                sampler.met.add(key)
            return key in self.only or not self.only.isdisjoint(sampler.names_of(pause))

        new = run_with(sampler, {}, old, is_named)
        return new, log_ratio(old, new) if new.is_possible else -INF


@dataclass(frozen=True, repr=False)
class ProposalKernel(JointKernel):
    """The choices of a proposal replace the model's of the same addresses."""

    proposal: Value

    def propose(self, sampler: MH, old: AddressedTrace) -> tuple[AddressedTrace, Any]:
        forth = run_proposal(self.proposal, sampler, old.choice_map(), {})
        check_all_met(forth.values, new := run_with(sampler, forth.values, old))
        if not new.is_possible:
            return new, -INF
        _check_measures(forth, new)
        back = run_proposal(self.proposal, sampler, new.choice_map(), old.values)
        if back.log_density == -INF:
            return new, -INF
        check_all_met(back.values, old)
        shared = old.choices.keys() & new.choices.keys() - new.drawn
        if shared & forth.values.keys() != shared & back.values.keys():
            return new, -INF  # The move back cannot undo this one.
        if not new.drawn.isdisjoint(back.values):
            return new, -INF
        return new, log_ratio(old, new, back.values) + back.log_density - forth.log_density


def _check_measures(proposed: Proposed, trace: AddressedTrace) -> None:
    for key, distribution in proposed.distributions.items():
        if distribution.discrete != (prior := trace.choices[key][0][DISTRIBUTION]).discrete:
            raise LambethError(
                f"{brief(distribution)} cannot propose for {brief(prior)}: only one is discrete"
            )


@dataclass(frozen=True, repr=False)
class InvolutiveKernel(JointKernel):
    """`involution` maps the model's choices and the proposal's to changes in the model's, and the
    proposal's for the move back. Each step applies it twice, and so checks it."""

    proposal: Value
    involution: Callable[[Value, Value], Value]

    def apply(self, choices: Value, auxiliary: Value) -> tuple[Values, Values]:
        pair = self.involution(choices, auxiliary)
        if not (isinstance(pair, Collection) and len(parts := realize(pair)) == 2):
            raise LambethError(f"an involution gives [changes proposal-choices], not {brief(pair)}")
        role = "each part of an involution's value"
        return by_address(parts[0], role), by_address(parts[1], role)

    def propose(self, sampler: MH, old: AddressedTrace) -> tuple[AddressedTrace, Any]:
        forth = run_proposal(self.proposal, sampler, old.choice_map(), {})
        changes, returning = self.apply(old.choice_map(), forth.choice_map())
        check_all_met(changes, new := run_with(sampler, changes, old))
        if not new.is_possible:
            return new, -INF
        back = run_proposal(self.proposal, sampler, new.choice_map(), returning)
        if back.log_density == -INF:
            return new, -INF
        if back.values.keys() != returning.keys():
            raise LambethError(
                f"the involution gives the move back {_listed(returning)}, "
                f"but the proposal then chooses {_listed(back.values)}"
            )
        undone, again = self.apply(new.choice_map(), back.choice_map())
        kept = {key: old.values[key] for key in changes if key in old.choices}
        _check_returns(
            kept | {key: old.values.get(key) for key in undone}, {**new.values, **undone}
        )
        _check_returns({**dict.fromkeys(again), **forth.values}, again)
        ratio = log_ratio(old, new, undone) + back.log_density - forth.log_density
        return new, ratio + self._log_jacobian(old, forth, new, back, [*({**changes, **undone})])

    def _log_jacobian(
        self,
        old: AddressedTrace,
        forth: Proposed,
        new: AddressedTrace,
        back: Proposed,
        touched: list[Value],
    ) -> float:
        """Choices that neither move sets have rows of the identity, so they are left out."""
        inputs, read = _coordinates(old, forth, touched)
        outputs, written = _coordinates(new, back, touched)
        if len(inputs) != len(outputs):
            raise LambethError(
                f"the involution makes {len(outputs)} real numbers from {len(inputs)}; "
                "the proposal must draw as many as a move adds"
            )
        if len(read) != len(written) or not all(any(equal(a, b) for b in read) for a in written):
            raise LambethError("an involution may move a continuous vector, but not change it")

        def outputs_at(part: int, key: Value, value: float) -> list[float]:
            given = [dict(old.values), dict(forth.values)]
            given[part][key] = value
            changes, returning = self.apply(old.choice_map(given[0]), forth.choice_map(given[1]))
            made = {**given[0], **changes}, returning
            return [made[side].get(name, np.nan) for side, name in outputs]

        columns = []
        for part, key in inputs:
            value = (old.values, forth.values)[part][key]
            step = _DIFFERENCE * (abs(value) or 1.0)
            above, below = (outputs_at(part, key, value + each) for each in (step, -step))
            columns.append(np.subtract(above, below) / (2 * step))
        if not np.isfinite(columns).all():
            return -INF  # The differences have crossed an edge, which has no mass.
        return float(np.linalg.slogdet(columns)[1]) if columns else 0.0


def _coordinates(
    trace: AddressedTrace, proposed: Proposed, touched: list[Value]
) -> tuple[list[tuple[int, Value]], list[Value]]:
    """Where the real numbers are, in the model (0) or the proposal (1), and any other values that
    are continuous."""
    choices = [(key, trace.choices[key]) for key in touched if key in trace.choices]
    parts = [(0, key, pause[DISTRIBUTION], value) for key, (pause, value, _) in choices]
    parts += [(1, key, law, proposed.values[key]) for key, law in proposed.distributions.items()]
    continuous = [(side, key, value) for side, key, law, value in parts if not law.discrete]
    return (
        [(side, key) for side, key, value in continuous if type(value) is float],
        [value for _, _, value in continuous if type(value) is not float],
    )


def _check_returns(wanted: Values, found: Values) -> None:
    for key, value in wanted.items():
        other: Value = found.get(key)
        are_numbers = type(value) is float and type(other) in NUMBER_TYPES
        if not (
            isclose(value, other, rel_tol=1e-6, abs_tol=1e-9)
            if are_numbers
            else equal(value, other)
        ):
            raise LambethError(
                f"this is not an involution: applied twice, it takes {address_text(key)} "
                f"from {brief(value)} to {brief(other)}"
            )


def _listed(values: Values) -> str:
    return ", ".join(map(address_text, values)) or "nothing"
