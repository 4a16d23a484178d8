"""From terms to factors. A discrete variable in a term is a gate: the term is read once for each
of its values, as if that were one more plate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ....stdlib.distributions import continuous, positive
from ....stdlib.errors import LambethError, Unsupported
from ....stdlib.numeric import INF
from ...graph import statements as laws
from ...graph.nodes import FALSE, TRUE, Apply, Axis, Constant, Node, Read, constant, index
from ...graph.rewrite import alternatives, looked_up, random_nodes, random_reads, replacement, walk
from ...graph.unroll import without_sums
from ...syntax.core_tree import Site
from .affine_forms import Rows, VariableIndex, arm_taken
from .beliefs import Edge, Linear
from .conjugacy import GUARDED, MATCHERS, Match
from .exponential_families import BETA, GAMMA, GAUSSIAN, ExponentialFamily, Floats, Ints
from .message_terms import MessageModel, MessageTerm, Switch, comparisons, values_of_gate
from .rules import Rule

MOST_CELLS = 10_000_000
_ONE = constant(1.0)
_UNUSED: dict[ExponentialFamily, laws.Law] = {
    GAUSSIAN: laws.ScalarLaw(continuous.Normal, (constant(0.0), _ONE)),
    GAMMA: laws.ScalarLaw(positive.Gamma, (_ONE, _ONE)),
    BETA: laws.ScalarLaw(continuous.Beta, (_ONE, _ONE)),
}
"""The law of a choice where it is not made. Any would do."""


@dataclass(eq=False)
class MessageFactor:
    """All the passes of a term. `table` has a constant log weight for each value of each of the
    `gates` and for each row, and each of the `parts` is a rule for some cells of that table."""

    site: Site
    gates: list[Edge]
    table: Floats
    parts: list[tuple[Rule, Ints]]


def forms_of(factors: list[MessageFactor]) -> list[Linear]:
    arguments = (each for factor in factors for rule, _ in factor.parts for each in rule.arguments)
    return [each for each in arguments if isinstance(each, Linear)]


class ImpossibleCase(Exception):
    """No run of this case gets past a site."""


class Entangled(Exception):
    """A term cannot be read until these comparisons are gates."""


class Unmatched(Unsupported):
    """No rule of one algorithm fits a term."""


def factors_of(
    model: MessageModel, variables: VariableIndex, algorithm: str
) -> list[MessageFactor]:
    return [
        factor
        for whole in model.terms
        for term in _unguarded(whole, variables, algorithm)
        for factor in _factors(term, variables, algorithm)
    ]


def _unguarded(
    term: MessageTerm, variables: VariableIndex, algorithm: str
) -> Iterator[MessageTerm]:
    """Every variable needs a prior, even where its choice is not made."""
    choice = term.choice
    if choice is None or term.law is None or term.guard is TRUE:
        yield term
    elif choice.kind is not float:
        yield term
        first = constant(values_of_gate(choice)[0].item())
        yield replace(term, guard=~term.guard, law=laws.DiracLaw(first))
    elif term.guard.fixed and not choice.event:
        yield term
        yield replace(term, guard=~term.guard, law=_UNUSED[variables.families[choice]])
    elif algorithm == "ep" or term.guard.fixed:
        yield replace(term, guard=TRUE)
    else:
        raise Unmatched("a choice that only some passes make", term.site.position)


def _factors(
    term: MessageTerm, variables: VariableIndex, algorithm: str
) -> Iterator[MessageFactor]:
    if term.guard is FALSE:
        return
    gates = _gates(term)
    if any(not gate.axes <= set(term.plates) for gate in gates):
        gates = _gates(term := term.rewritten(without_sums()))
    plain = Rows.over(variables, term.plates)
    if not all(plain.family(gate) and gate.axes <= set(term.plates) for gate in gates):
        raise Unmatched("a discrete choice at a random place", term.site.position)
    edges = [plain.edge(gate) for gate in gates]
    axes = [Axis(edge.pool.family.size) for edge in edges]
    if prod(axis.size for axis in axes) * plain.count > MOST_CELLS:
        raise Unmatched("a factor of so many discrete choices", term.site.position)
    rows = Rows.over(variables, [*axes, *term.plates]) if gates else plain
    table = np.zeros((*(axis.size for axis in axes), plain.count))
    _separate(edges, axes, rows, table)
    values = (
        looked_up(index(axis), values_of_gate(gate.store))
        for gate, axis in zip(gates, axes, strict=True)
    )
    gated = term.rewritten(replacement(dict(zip(gates, values, strict=True)))) if gates else term
    parts = []
    try:
        for match, cells in _matches(gated, rows, algorithm):
            table.reshape(-1)[cells] += match.constant
            parts += [(rule if gates else rule.merged(), cells) for rule in match.rules]
        if (
            gates
            and algorithm == "ep"
            and parts
            and np.bincount(np.concatenate([each for _, each in parts])).max() > 1
        ):
            raise Unmatched("a gate on several factors at once", term.site.position)
    except Unmatched:
        tests = [test for test in comparisons(term.nodes) if test.axes <= set(term.plates)]
        if tests and algorithm == "ep" and not (term.choice and term.law is None):
            raise Entangled(dict.fromkeys(tests, term.site)) from None
        raise
    _check(term.site, table, parts)
    if len(gates) > 1 and algorithm == "vmp" and (table == -INF).any():
        raise Unmatched("a hard constraint between discrete choices", term.site.position)
    yield MessageFactor(term.site, edges, table, parts)


def _gates(term: MessageTerm) -> list[Read]:
    return [node for node in random_reads(term.nodes) if node.kind is not float]


def _separate(edges: list[Edge], axes: list[Axis], rows: Rows, table: Floats) -> None:
    """Where two gates are one variable, the later follows the earlier and gets a spare variable."""
    for later, (pool, _) in enumerate(edges):
        for earlier in range(later):
            same = (edges[earlier].at == edges[later].at) & (edges[earlier].pool is pool)
            if count := int(same.sum()):
                own, other = (rows.places[axes[at]].reshape(table.shape) for at in (later, earlier))
                own[..., same] = other[..., same]
                table[..., same] -= np.log(pool.family.size)
                edges[later] = Edge(pool, edges[later].at.copy())
                edges[later].at[same] = pool.allocate(count) + np.arange(count)


def _check(site: Site, table: Floats, parts: list[tuple[Rule, Ints]]) -> None:
    forms = [each for rule, _ in parts for each in rule.arguments if isinstance(each, Linear)]
    if not all(np.isfinite(form.scale + form.offset).all() for form in forms):
        raise LambethError(f"a number in this {site.kind} is infinite or NaN", site.position)
    if not (table < INF).all():
        raise LambethError(f"the weight of this {site.kind} is infinite or NaN", site.position)
    if (table == -INF).reshape(-1, table.shape[-1]).all(0).any():
        raise ImpossibleCase(site)


def _matches(term: MessageTerm, rows: Rows, algorithm: str) -> Iterator[tuple[Match, Ints]]:
    """Rows that take different branches may need different rules."""
    if term.guard.fixed and term.guard is not TRUE:
        rows, term = rows.where(rows.value(term.guard)), replace(term, guard=TRUE)
    if not rows.count:
        return
    if isinstance(term.law, Switch):
        for at, law in enumerate(term.law.parts):
            yield from _matches(
                replace(term, law=law), rows.where(rows.value(term.law.place) == at), algorithm
            )
        return
    for matchers, last in zip(MATCHERS[algorithm], (False, True), strict=True):
        for matcher in matchers:
            if (term.guard is TRUE or matcher in GUARDED) and (match := matcher(term, rows)):
                yield match, rows.cells
                return
        if branch := _branch(term, rows, gaussian=last):
            taken = arm_taken(branch[0], rows.value(branch[0].operands[0]))
            for at in np.unique(taken):
                arm = replacement({branch[0]: branch[0].operands[1 + at]})
                yield from _matches(term.rewritten(arm), rows.where(taken == at), algorithm)
            return
    yield from _by_logic(term, rows, algorithm)


def _by_logic(term: MessageTerm, rows: Rows, algorithm: str) -> Iterator[tuple[Match, Ints]]:
    """A condition, once data have picked which tests apply, and then test by test."""
    logic = walk([term.guard], lambda node: node.kind is bool and not node.fixed)
    known = [each for node in logic for each in node.operands if each.kind is bool and each.fixed]
    known = [
        each for each in known if type(each) is not Constant and each.axes <= rows.places.keys()
    ]
    if term.is_condition and known:
        for truth in TRUE, FALSE:
            settled = term.rewritten(replacement({known[-1]: truth}))
            yield from _matches(
                settled, rows.where(rows.value(known[-1]) == truth.value), algorithm
            )
    elif term.is_condition and len(failures := alternatives(term.guard)) > 1:
        for failure in failures:
            yield from _matches(replace(term, guard=failure), rows, algorithm)
    else:
        raise Unmatched(f"this {term.site.kind}", term.site.position)


def _branch(term: MessageTerm, rows: Rows, *, gaussian: bool) -> list[Apply]:
    """The outermost choice by known values between random ones. Those within a sum of Gaussian
    variables need no splitting, so they are left until last."""

    def wanted(node: Node) -> bool:
        return gaussian or any(rows.family(each) != GAUSSIAN for each in random_reads([node]))

    return [
        node
        for node in random_nodes(term.nodes)
        if type(node) is Apply and node.op in ("select", "pick") and node.operands[0].fixed
        if node.operands[0].axes <= rows.places.keys() and wanted(node)
    ][-1:]
