"""Expectation propagation (Minka, 2001), with gates (Minka and Winn, 2008).

A factor's cavity is the belief without its own message. The new message gives each variable the
moments that it has under the factor times the cavity. Factors take turns in program order, and
all the rows of one are updated at once.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.weights import log_total
from .affine_forms import VariableIndex
from .beliefs import BeliefStore, Edge, JointGaussian, Linear, summed
from .exponential_families import (
    GAUSSIAN,
    RULED_OUT,
    Floats,
    Ints,
    as_message,
    gaussian,
    mean_and_variance,
)
from .factor_construction import ImpossibleCase, MessageFactor, forms_of
from .rules import Rule, Sent
from .schedule import Messages

_FAINT = 1e-9
"""A cavity that says nothing is the belief to this power."""


class FactorLink:
    """The messages from a factor to some variables of one pool."""

    def __init__(self, pool: BeliefStore, at: Ints) -> None:
        self.pool, self.at = pool, at
        self.message: Floats = None

    def belief(self) -> Floats:
        return self.pool.belief.take(self.at, 1)

    def cavity(self) -> Floats:
        belief = self.belief()
        rest = belief - self.message
        usable = self.pool.family.proper(rest - _FAINT * belief)
        return rest if usable.all() else np.where(usable, rest, _FAINT * belief)

    def send(self, message: Floats, step: float) -> bool:
        """Steps are shortened for any variable whose belief would not be proper."""
        move = message - self.message
        whole = bool(np.isfinite(move).all())
        move = step * (move if whole else np.where(np.isfinite(move).all(0), move, 0))
        for _ in range(30):
            faulty = self.pool.accept(self.pool.total + self.pool.gathered(self.at, move))
            if faulty is None:
                self.message = self.message + move
                return whole
            move, whole = np.where(faulty[self.at], move / 2, move), False
        return False


class OpenedRule:
    """A rule, with the sums among its arguments opened up into their variables."""

    def __init__(self, rule: Rule, cells: Ints, gaussians: BeliefStore | None) -> None:
        self.rule, self.cells = rule, cells
        self.forms: list[Linear | None] = []
        self.edges: list[Edge] = []
        for each in rule.arguments:
            if isinstance(each, Edge):
                self.forms.append(None)
                self.edges.append(each)
            else:
                assert gaussians is not None
                form = gaussians.through(each) if isinstance(gaussians, JointGaussian) else each
                self.forms.append(form)
                self.edges.append(Edge(gaussians, form.at))
        self.steady = rule.steady and all(len(form.at) == 1 for form in self.forms if form)

    def tilted(self, cavities: Sequence[Floats]) -> Sent:
        sums = [
            _Sum(form, cavity) if form else None
            for form, cavity in zip(self.forms, cavities, strict=True)
        ]
        given = [own.cavity if own else cavity for own, cavity in zip(sums, cavities, strict=True)]
        logs, messages = self.rule.tilted(given)
        self.sent = messages
        return logs, [
            own.back(each) if own else each for own, each in zip(sums, messages, strict=True)
        ]


class _Sum:
    """The cavity of a sum, and the way back from a message about it to messages about its terms."""

    def __init__(self, form: Linear, cavities: Floats) -> None:
        mean, variance = mean_and_variance(cavities)
        self.form, self.means, self.variances = form, form.scale * mean, form.scale**2 * variance
        self.mean, spread = form.offset + self.means.sum(0), form.noise + self.variances.sum(0)
        self.cavity = gaussian(self.mean, np.where(spread > 0, spread, 1e-18))

    def back(self, message: Floats) -> Floats:
        form, (shift, precision) = self.form, message
        share = form.scale / (1 + precision * (form.noise + _others(self.variances)))
        rest = form.offset + _others(self.means)
        return np.stack([share * (shift - precision * rest), share * form.scale * precision])


def _others(terms: Floats) -> Floats:
    """The sum of all terms but each. Subtracting it would lose the rest beside a vague one."""
    if len(terms) <= 2:
        return terms[::-1] if len(terms) == 2 else 0.0
    others = np.zeros_like(terms)
    others[1:] = terms[:-1].cumsum(0)
    others[:-1] += terms[:0:-1].cumsum(0)[::-1]
    return others


class UngatedFactor:
    """A factor with no gate."""

    def __init__(self, factor: MessageFactor, part: OpenedRule) -> None:
        self.factor, self.part, self.steady = factor, part, part.steady
        self.links = [FactorLink(*edge) for edge in part.edges]

    def tilted(self, cavities: Sequence[Floats]) -> Sent:
        return self.part.tilted(cavities)


class GatedFactor:
    """A factor that is a mixture over the values of its gates.

    Each row has one slot for each continuous variable that any of its cells reads.
    """

    steady = False

    def __init__(self, factor: MessageFactor, parts: list[OpenedRule]) -> None:
        self.factor, self.parts, self.count = factor, parts, factor.table.shape[-1]
        self.links = [FactorLink(*gate) for gate in factor.gates]
        self.slots: dict[tuple[OpenedRule, int], tuple[int, Ints]] = {}
        self.rows: dict[int, Ints] = {}
        for pool in dict.fromkeys(edge.pool for part in parts for edge in part.edges):
            keys = {
                (part, place): part.cells % self.count * pool.size + edge.at
                for part in parts
                for place, edge in enumerate(part.edges)
                if edge.pool is pool
            }
            distinct = np.unique(np.concatenate([each.ravel() for each in keys.values()]))
            self.slots |= {
                end: (len(self.links), distinct.searchsorted(key)) for end, key in keys.items()
            }
            self.rows[len(self.links)] = distinct // pool.size
            self.links.append(FactorLink(pool, distinct % pool.size))

    def cells(
        self, cavities: Sequence[Floats]
    ) -> tuple[Floats, dict[tuple[OpenedRule, int], Floats]]:
        """Each cell's log weight, and the belief that it would leave each of its variables with."""
        table = self.factor.table.copy()
        beliefs: dict[tuple[OpenedRule, int], Floats] = {}
        for part in self.parts:
            ends = [self.slots[part, place] for place in range(len(part.edges))]
            given = [cavities[link][:, slots] for link, slots in ends]
            logs, messages = part.tilted(given)
            table.reshape(-1)[part.cells] += logs
            beliefs |= {(part, at): given[at] + message for at, message in enumerate(messages)}
        return table, beliefs

    def tilted(self, cavities: Sequence[Floats], weights: Floats | None = None) -> Sent:
        table, beliefs = self.cells(cavities)
        gates = range(len(self.factor.gates))
        priors = [
            np.expand_dims(
                cavities[at] - log_total(cavities[at], 0), [other for other in gates if other != at]
            )
            for at in gates
        ]
        messages = []
        for at in gates:
            others = tuple(other for other in gates if other != at)
            messages.append(
                as_message(log_total(sum((priors[other] for other in others), table), others))
            )
        joint = sum(priors, table)
        logs = log_total(joint, tuple(gates))
        weights = (np.exp(joint - logs) if weights is None else weights).ravel()
        for link in self.rows:
            family, cavity = self.links[link].pool.family, cavities[link]
            moments, used = 0.0, np.zeros(cavity.shape[1])
            for (part, place), belief in beliefs.items():
                if (end := self.slots[part, place])[0] == link:
                    shares = np.broadcast_to(weights[part.cells], end[1].shape)
                    terms = np.where(shares > 0, shares * family.moments(belief), 0)
                    moments += summed(end[1], terms, len(used))
                    used += np.bincount(end[1].ravel(), shares.ravel(), len(used))
            unused = np.where(abs(1 - used) < 1e-13, 0, 1 - used)
            matched = family.matching(moments + unused * family.moments(cavity))
            messages.append(np.where(used > 1e-14, matched - cavity, 0))
        return logs, messages

    def overlaps(self) -> bool:
        """Whether some row picks among different sums that share a variable."""
        for link, rows in self.rows.items():
            if isinstance(pool := self.links[link].pool, JointGaussian):
                read = pool.sums[self.links[link].at].tocoo()
                return len(np.unique(rows[read.row] * pool.variables + read.col)) < len(read.row)
        return False


class ExpectationPropagation:
    def __init__(
        self, factors: list[MessageFactor], variables: VariableIndex, largest_joint: int
    ) -> None:
        gaussians, forms = variables.pools.get(GAUSSIAN), forms_of(factors)
        coupled = any(len(form.at) > 1 for form in forms)
        if gaussians and coupled and gaussians.size <= largest_joint:
            self._bind(factors, joint := JointGaussian(gaussians.size, forms, largest_joint))
            if not any(isinstance(each, GatedFactor) and each.overlaps() for each in self.factors):
                variables.pools[GAUSSIAN] = gaussians = joint
        if not isinstance(gaussians, JointGaussian):
            self._bind(factors, gaussians)
        self.independent = (
            gaussians if coupled and not isinstance(gaussians, JointGaussian) else None
        )
        self.pools = [*variables.pools.values()]
        self.constant = sum(float(factor.table.sum()) for factor in factors if not factor.gates)
        self.live = [each for each in self.factors if not each.steady]
        self.links = [link for each in self.live for link in each.links]
        self.gated = {each.factor: each for each in self.live if isinstance(each, GatedFactor)}
        self.mixtures = [
            factor for factor, each in self.gated.items() if each.parts and each.count > 1
        ]
        self.messages: Messages | None = self if self.links and not self.gated else None
        self.doubts: list[str] = []

    def _bind(self, factors: list[MessageFactor], gaussians: BeliefStore | None) -> None:
        self.factors: list[UngatedFactor | GatedFactor] = []
        for factor in factors:
            parts = [OpenedRule(rule, cells, gaussians) for rule, cells in factor.parts]
            self.factors += (
                [GatedFactor(factor, parts)]
                if factor.gates
                else [UngatedFactor(factor, each) for each in parts]
            )

    def start(self) -> None:
        for pool in self.pools:
            pool.clear()
        self.base = {pool: pool.total for pool in self.pools}
        for factor in self.factors:
            for link in factor.links:
                link.message = np.zeros((len(link.pool.total), *link.at.shape))
            if factor.steady:
                (link,) = factor.links
                (link.message,) = factor.tilted([link.belief()])[1]
                self.base[link.pool] = self.base[link.pool] + link.pool.gathered(
                    link.at, link.message
                )
        for pool, total in self.base.items():
            pool.accept(total)

    def assign(self, mixture: MessageFactor, weights: Floats) -> Floats:
        factor = self.gated[mixture]
        messages = factor.tilted([link.cavity() for link in factor.links], weights)[1]
        for at in factor.rows:
            factor.links[at].send(messages[at], 1.0)
        return factor.cells([link.belief() for link in factor.links])[0]

    def sweep(self, step: float) -> bool:
        whole = True
        for factor in self.live:
            messages = factor.tilted([link.cavity() for link in factor.links])[1]
            for link, message in zip(factor.links, messages, strict=True):
                whole &= link.send(message, step)
        return whole

    def state(self) -> Floats:
        return np.concatenate([link.message.ravel() for link in self.links])

    def restore(self, state: Floats) -> bool:
        totals, start = dict(self.base), 0
        for link in self.links:
            link.message = state[start : (start := start + link.message.size)].reshape(
                link.message.shape
            )
            totals[link.pool] = totals[link.pool] + link.pool.gathered(link.at, link.message)
        return all([pool.accept(total) is None for pool, total in totals.items()])  # noqa: C419

    def log_evidence(self) -> float:
        """The product of the factors' approximations at a point, over the belief there."""
        if any(pool.improper for pool in self.pools):
            return np.nan
        total, self.doubts = self.constant - sum(pool.height() for pool in self.pools), []
        for factor in self.factors:
            site = factor.factor.site
            cavities = [link.belief() if factor.steady else link.cavity() for link in factor.links]
            logs, messages = factor.tilted(cavities)
            if (logs == -INF).any():
                raise Unsupported(
                    f"ep found no values that get past this {site.kind}; use smc", site.position
                )
            total += logs.sum()
            for link, cavity, message in zip(factor.links, cavities, messages, strict=True):
                family, belief = link.pool.family, link.belief()
                total += (
                    family.height(cavity + message, belief) - family.height(cavity, belief)
                ).sum()
                if (
                    not factor.steady
                    and not family.proper(belief * (1 + 1e-3) - link.message).all()
                ):
                    self.doubts = [f"The approximation breaks down at {site.position}."]
            if isinstance(factor, UngatedFactor) and factor.part.rule.split:
                self.doubts = [f"The factor at {site.position} leaves separate modes."]
            if any(
                (gate.pool.belief.max(0)[gate.at] < RULED_OUT / 2).any()
                for gate in factor.factor.gates
            ):
                raise ImpossibleCase(site)
        return float(total)

    def joint(self) -> JointGaussian | None:
        if (pool := self.independent) is None:
            return None
        sites = []
        for factor in self.factors:
            if isinstance(factor, UngatedFactor):
                sites += [
                    site
                    for site in zip(factor.part.forms, factor.part.sent, strict=True)
                    if site[0]
                ]
            else:
                sites += [
                    (Linear.of(link.at), link.message) for link in factor.links if link.pool is pool
                ]
        joint = JointGaussian(pool.size, [form for form, _ in sites if form], 0)
        joint.clear()
        total = joint.total
        for form, message in sites:
            assert form is not None
            single = joint.through(form)
            total += joint.gathered(
                single.at, _Sum(single, joint.belief[:, single.at]).back(message)
            )
        return joint if joint.accept(total) is None and not joint.improper else None
