"""Variational message passing (Winn and Bishop, 2005).

Each pool in turn takes the belief that most raises a lower bound on the evidence, given the rest.
A gate weighs the messages of each cell by the probability of that cell.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from ....stdlib.errors import Unsupported
from .affine_forms import VariableIndex
from .beliefs import BeliefStore, Edge, JointGaussian, Linear
from .exponential_families import GAUSSIAN, RULED_OUT, DiscreteBelief, Floats, as_message
from .factor_construction import ImpossibleCase, MessageFactor, forms_of
from .rules import Rule, Sent
from .schedule import Messages


class VariationalMessagePassing:
    messages: Messages | None = None

    def __init__(
        self, factors: list[MessageFactor], variables: VariableIndex, largest_joint: int
    ) -> None:
        self.factors, self.forms = factors, {}
        self.independent: JointGaussian | None = None
        if gaussians := variables.pools.get(GAUSSIAN):
            forms = forms_of(factors)
            coupled = any(len(form.at) > 1 for form in forms)
            joint = JointGaussian(gaussians.size, forms, largest_joint if coupled else 0)
            variables.pools[GAUSSIAN] = self.gaussians = joint
            self.independent = joint if coupled and not joint.full else None
            self.forms = {form: joint.through(form) for form in forms}
        self.pools = sorted(
            variables.pools.values(), key=lambda pool: (_is_gate(pool), pool.family != GAUSSIAN)
        )
        self.mixtures = [
            each for each in factors if each.gates and each.parts and each.table.shape[-1] > 1
        ]
        self.doubts: list[str] = []

    def _edges(self, rule: Rule) -> list[Edge]:
        return [
            Edge(self.gaussians, self.forms[each].at[0]) if isinstance(each, Linear) else each
            for each in rule.arguments
        ]

    def _expected(self, rule: Rule) -> Sent:
        statistics = [self.statistics[pool].take(at, 1) for pool, at in self._edges(rule)]
        forms = {
            at: self.forms[each]
            for at, each in enumerate(rule.arguments)
            if isinstance(each, Linear)
        }
        for at, form in forms.items():
            (mean, variance), scale = statistics[at], form.scale[0]
            statistics[at] = np.stack(
                [scale * mean + form.offset, np.maximum(scale**2 * variance, 1e-300)]
            )
        energy, messages = rule.expected(statistics)
        messages = list(messages)
        for at, form in forms.items():
            (shift, precision), scale = messages[at], form.scale[0]
            messages[at] = np.where(
                scale == 0,
                0,
                scale * np.stack([shift - precision * form.offset, scale * precision]),
            )
        return energy, messages

    def _energies(self, factor: MessageFactor) -> Floats:
        table = np.maximum(factor.table, RULED_OUT)
        for rule, cells in factor.parts:
            table.reshape(-1)[cells] += self._expected(rule)[0]
        return table

    def _weights(self, factor: MessageFactor, without: int = -1) -> Floats:
        """The probability of each cell, by all the gates or all but one."""
        gates = range(len(factor.gates))
        shares = (
            np.expand_dims(
                self.statistics[pool][:, at], [other for other in gates if other != place]
            )
            for place, (pool, at) in enumerate(factor.gates)
            if place != without
        )
        return reduce(np.multiply, shares, np.ones(factor.table.shape))

    def _update(self, pool: BeliefStore, step: float, weights: dict[MessageFactor, Floats]) -> bool:
        total = np.zeros_like(pool.total)
        for factor in self.factors:
            for place, gate in enumerate(factor.gates):
                if gate.pool is pool:
                    others = tuple(at for at in range(len(factor.gates)) if at != place)
                    logs = (self._energies(factor) * self._weights(factor, place)).sum(others)
                    total += pool.gathered(gate.at, as_message(logs))
            for rule, cells in factor.parts:
                edges = self._edges(rule)
                if any(edge.pool is pool for edge in edges):
                    shares = (
                        weights[factor] if factor in weights else self._weights(factor)
                    ).ravel()[cells]
                    for edge, message in zip(edges, self._expected(rule)[1], strict=True):
                        if edge.pool is pool:
                            total += pool.gathered(edge.at, message * shares)
            if not np.isfinite(total).all():
                site = factor.site
                raise Unsupported(
                    f"vmp overflows at this {site.kind}; use ep or nuts", site.position
                )
        for halvings in range(30):
            if pool.accept(pool.total + step / 2**halvings * (total - pool.total)) is None:
                break
        self.statistics[pool] = pool.family.expected(pool.belief)
        return not halvings

    def start(self) -> None:
        for pool in self.pools:
            pool.clear()
        # Each variable starts from its prior where that is known, and a sum from a modest width.
        self.statistics = {pool: pool.family.expected(pool.belief) for pool in self.pools}
        totals = {pool: pool.total for pool in self.pools if pool.family != GAUSSIAN}
        for factor in self.factors:
            for rule, _ in factor.parts:
                if (
                    rule.steady
                    and not factor.gates
                    and (edge := self._edges(rule)[0]).pool in totals
                ):
                    totals[edge.pool] += edge.pool.gathered(edge.at, self._expected(rule)[1][0])
        for pool, total in totals.items():
            pool.accept(total)
            self.statistics[pool] = pool.family.expected(pool.belief)
        if self.forms:
            self.statistics[self.gaussians][1] = 1.0
        self.assigned: dict[MessageFactor, Floats] = {}

    def assign(self, mixture: MessageFactor, weights: Floats) -> Floats:
        self.assigned[mixture] = weights
        others = {each: np.zeros(each.table.size) for each in self.mixtures}
        for pool in self.pools:
            if not _is_gate(pool):
                self._update(pool, 1.0, others | self.assigned)
        return self._energies(mixture)

    def sweep(self, step: float) -> bool:
        # Once parts have been assigned rows, the gates must hear of it before the parts move again.
        pools = [*filter(_is_gate, self.pools)] if self.assigned else []
        self.assigned = {}
        return all([self._update(pool, step, {}) for pool in [*pools, *self.pools]])  # noqa: C419

    def joint(self) -> JointGaussian | None:
        return self.independent

    def log_evidence(self) -> float:
        """The evidence lower bound."""
        if any(pool.improper for pool in self.pools):
            return np.nan
        total = sum(pool.entropy() for pool in self.pools)
        for factor in self.factors:
            weights = self._weights(factor)
            if (weights[factor.table == -np.inf] > 1e-6).any():
                raise ImpossibleCase(factor.site)
            total += (weights * self._energies(factor)).sum()
        return float(total)


def _is_gate(pool: BeliefStore) -> bool:
    return isinstance(pool.family, DiscreteBelief)
