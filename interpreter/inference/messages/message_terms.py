"""A graph as a flat list of terms, and the family that each choice is approximated in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from math import prod

import numpy as np

from ....stdlib.distributions import continuous, integers, multivariate, positive
from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.values import Value
from ...graph import statements as graphs
from ...graph.densities import new_choice, support
from ...graph.evaluation import in_order
from ...graph.factors import Factors, GraphFactor, flatten, of_kind, scored
from ...graph.nodes import (
    FALSE,
    NEVER,
    TRUE,
    ZERO,
    Apply,
    Axis,
    Constant,
    Data,
    Node,
    Read,
    Recurrence,
    Store,
    apply,
    constant,
    operands_of,
    read,
)
from ...graph.rewrite import (
    Rewrite,
    alternatives,
    random_nodes,
    random_reads,
    replacement,
    rewriter,
    stores_read,
    vector,
)
from ...graph.statements import Check, Choice, Graph, Law, Quantity, nodes_in, rewritten
from ...graph.symbolic_values import mapped, nodes_of
from ...graph.unroll import unroll
from ...syntax.core_tree import Site
from .exponential_families import (
    BETA,
    GAMMA,
    GAUSSIAN,
    DirichletBelief,
    DiscreteBelief,
    ExponentialFamily,
    Ints,
    WishartBelief,
)

MOST_CASES = 256
MOST_VALUES = 10_000
LONGEST_SCAN = 3000


@dataclass(frozen=True)
class Switch(Law):
    """The part at an int."""

    place: Node
    parts: tuple[Law, ...]


@dataclass(frozen=True, eq=False)
class MessageTerm:
    """Where `guard` holds, `law` scores `value`. With no law, the value is itself a log weight."""

    site: Site
    plates: tuple[Axis, ...]
    guard: Node
    law: Law | None
    value: Quantity
    choice: Choice | None = None
    """What it is the prior or the definition of."""
    order: int = 0
    """Its place in the program."""

    @property
    def nodes(self) -> list[Node]:
        return [self.guard, *nodes_in(self.value), *(nodes_in(self.law) if self.law else ())]

    @property
    def is_condition(self) -> bool:
        """Whether it only rules out the runs in which its guard holds."""
        return self.law is None and self.value is NEVER

    def rewritten(self, rewrite: Rewrite) -> MessageTerm:
        guard, law, value = rewritten((self.guard, self.law, self.value), rewrite)
        return replace(self, guard=guard, law=law, value=value)


def comparisons(roots: Iterable[Node]) -> list[Node]:
    """The tests of one continuous value against another."""
    return [
        node
        for node in random_nodes(roots)
        if type(node) is Apply and node.op in ("lt", "le") and node.operands[0].kind is float
        if any(each.kind is float for each in random_reads([node]))
    ]


def values_of_gate(choice: Store | Node) -> Ints:
    bounded = choice.kind is int
    return np.arange(int(choice.low), int(choice.high) + 1) if bounded else np.array([False, True])


@dataclass
class MessageModel:
    """`result` is the pair of the graph's result and its predicts."""

    terms: list[MessageTerm]
    checks: list[GraphFactor[Check]]
    result: Value
    families: dict[Store, ExponentialFamily]
    entries: dict[Choice, Node] = field(default_factory=dict)
    """Each of the graph's choices, in terms of this model's variables."""

    @property
    def wanted(self) -> list[Store]:
        """The choices that the result and the checks read."""
        checked = (
            node for each in self.checks for node in (each.statement.fails, *each.statement.shown)
        )
        return stores_read([*nodes_of(self.result), *checked])

    def rewritten(self, rewrite: Rewrite) -> MessageModel:
        checks = [each.rewritten(rewrite) for each in self.checks]
        terms = [term.rewritten(rewrite) for term in self.terms]
        entries = {choice: rewrite(node) for choice, node in self.entries.items()}
        result = mapped(self.result, rewrite)
        return MessageModel(terms, checks, result, dict(self.families), entries)

    def lifted(self, tests: dict[Node, Site]) -> MessageModel:
        """With a boolean variable for each of some comparisons, so that it can be a gate."""
        fair = graphs.ScalarLaw(integers.Flip, (constant(0.5),))
        gates = {
            test: new_choice(site, TRUE, fair, in_order(test.axes)) for test, site in tests.items()
        }
        model = self.rewritten(replacement({test: gate.entry for test, gate in gates.items()}))
        for test, gate in gates.items():
            differs = ~gate.entry.equals(test)
            model.terms.append(MessageTerm(gate.site, gate.plates, differs, None, NEVER, gate))
            model.families[gate] = DiscreteBelief(2)
        return model

    def cases(self) -> Iterator[MessageModel]:
        """A model for each value of the outermost gates, as many of them as there is room for.

        Each is solved by itself and weighed by its evidence, so no message crosses those gates.
        """
        users: dict[Store, int] = {}
        for term in self.terms:
            for store in stores_read(term.nodes):
                users[store] = max(users.get(store, 0), prod(axis.size for axis in term.plates))
        gates: dict[Store, list[Ints]] = {}
        for store in sorted(users, key=lambda each: -users[each]):
            size, count = prod(store.shape), prod(map(len, gates.values()))
            if store.kind is float or (size > 1 and users[store] <= size) or size > 8:
                continue
            if count * self.families[store].size ** size <= MOST_CASES * (
                1 if gates or size > 1 else 4
            ):
                entries = product(values_of_gate(store), repeat=size)
                gates[store] = [np.reshape(each, store.shape) for each in entries]
        for values in product(*gates.values()):
            yield self.given(dict(zip(gates, values, strict=True))) if gates else self

    def given(self, given: dict[Store, Ints]) -> MessageModel:
        """With known values in the place of some choices."""
        tables = {store: Data(values) for store, values in given.items()}
        model = self.rewritten(
            reading_from(lambda node: read(tables[node.store], *node.operands), tables)
        )
        families = {store: family for store, family in self.families.items() if store not in given}
        return replace(model, families=families)


def reading_from(other: Callable[[Read], Node], stores: Iterable[Store]) -> Rewrite:
    """A rewrite of every read of some stores."""
    wanted = set(stores)
    return rewriter(
        lambda node: other(node) if type(node) is Read and node.store in wanted else node,
        lambda node: not node.fixed,
    )


def without_recurrences(graph: Graph) -> Graph:
    if not (scans := of_kind(flatten(graph.body), Recurrence)):
        return graph
    try:
        return unroll(graph, LONGEST_SCAN)
    except Unsupported:
        message = "messages cannot follow the state that this long loop carries; use smc"
        raise Unsupported(message, scans[0].plates[-1].position) from None


def model_of(graph: Graph) -> MessageModel:
    """The graph must have no recurrences."""
    model = _with_simpler_laws(flatten(graph.body), (graph.result, graph.predicts))
    model = _pruned(model.rewritten(rewriter(_plainer, lambda node: not node.fixed)))
    model.terms = _regrouped(model.terms)
    model.families = {
        term.choice: _family(term) for term in model.terms if term.choice and term.law
    }
    shared = _shared_comparisons(model)
    return model.lifted(shared) if shared else model


def _with_simpler_laws(factors: Factors, result: Value) -> MessageModel:
    model = MessageModel([], of_kind(factors, Check), result, {})
    changes: dict[Store, Rewrite] = {}
    for factor in scored(factors):
        each = factor.statement
        term = partial(MessageTerm, each.site, factor.axes, factor.guard, order=factor.order)
        if isinstance(each, graphs.Weighting):
            model.terms.append(term(None, each.log_weight))
        elif factor.point_masses is not ZERO:
            raise Unsupported("messages cannot carry a point mass; use smc", each.site.position)
        else:
            choice, law = each if isinstance(each, Choice) else None, each.law
            if choice:
                model.entries[choice] = choice.entry
            if choice and (simpler := _simpler(law)):
                law, changes[choice] = simpler
            model.terms += _terms(term(law, each.value, choice))
    # A prior scores the simpler variable itself, and all else reads what is made from it.
    changed = model.rewritten(reading_from(lambda node: changes[node.store](node), changes))
    changed.terms = [
        replace(new, value=old.value) if old.choice else new
        for old, new in zip(model.terms, changed.terms, strict=True)
    ]
    return changed


def _simpler(law: Law) -> tuple[Law, Rewrite] | None:
    """A law that the families fit better, and the function from its values to this one's."""
    one = constant(1.0)
    match law:
        case graphs.ScalarLaw(positive.InverseGamma, parameters):
            return graphs.ScalarLaw(positive.Gamma, parameters), lambda x: 1.0 / x
        case graphs.ScalarLaw(positive.LogNormal, parameters):
            return graphs.ScalarLaw(continuous.Normal, parameters), lambda x: apply("exp", x)
        case graphs.ScalarLaw(
            continuous.UniformContinuous, (Constant() as low, Constant() as high)
        ) if low.value >= 0:
            return graphs.ScalarLaw(continuous.Beta, (one, one)), lambda x: low + (high - low) * x
        case graphs.AffineLaw(base, Constant() as shift, Constant() as scale):
            return base, lambda x: shift + scale * x
    return None


def _terms(term: MessageTerm) -> Iterator[MessageTerm]:
    """A mixture's part is a gate, and a truncation is a factor of its own."""
    law, value = term.law, term.value
    if isinstance(law, graphs.MixtureLaw):
        weights = [(operands_of("div", each) or (each,)) for each in law.weights]
        alike = len({each[1:] for each in weights}) == 1
        shares = graphs.DiscreteLaw(vector([each[0] for each in weights] if alike else law.weights))
        part = new_choice(term.site, term.guard, shares, term.plates)
        yield replace(term, law=shares, value=part.entry, choice=part)
        yield replace(term, law=Switch(part.entry, law.parts))
    elif (
        isinstance(law, graphs.TruncatedLaw)
        and term.choice
        and law.log_mass.fixed
        and isinstance(value, Node)
        and value.kind is float
    ):
        yield replace(term, law=law.base)
        inside = apply("select", (value < law.low) | (value > law.high), -INF, -law.log_mass)
        yield replace(term, law=None, value=inside, choice=None)
    else:
        yield term


def _plainer(node: Node) -> Node:
    """With the tests that matter spelled out, and without those that guard against overflow."""
    if (odds := operands_of("logistic", node)) and not node.fixed:
        return 1.0 / (1.0 + apply("exp", -odds[0]))
    if type(node) is Apply and node.op in ("min", "max") and node.kind is float:
        less, more = node.operands if node.op == "max" else node.operands[::-1]
        if not (less.fixed or more.fixed):
            return apply("select", node.operands[0] < node.operands[1], more, less)
    if type(node) is not Apply or node.op not in ("lt", "le") or node.operands[0].kind is not float:
        return node
    left, right = node.operands
    for side, end in (left, -INF), (right, INF):
        if type(side) is Constant and abs(side.value) == INF:
            return constant(side.value == end)
    if inner := operands_of("abs", left):
        return apply(node.op, inner[0], right) & apply(node.op, -right, inner[0])
    if inner := operands_of("abs", right):
        return apply(node.op, left, inner[0]) | apply(node.op, inner[0], -left)
    return node


def _regrouped(terms: list[MessageTerm]) -> list[MessageTerm]:
    """With one condition for all the tests of the same variables, however they were written."""
    groups: dict[object, MessageTerm] = {}
    last: tuple[tuple[Axis, ...], frozenset[Read]] = (), frozenset()
    for term in terms:
        if not term.is_condition:
            groups[term] = term
            continue
        for failure in alternatives(term.guard):
            reads = frozenset(random_reads([failure]))
            # The two sides of a band may have bounds of their own.
            key = (
                last
                if last[0] == term.plates and len(last[1] & reads) > 1
                else (term.plates, reads)
            )
            last = key
            earlier = groups.get(key, replace(term, guard=FALSE))
            groups[key] = replace(earlier, guard=earlier.guard | failure)
    return [*groups.values()]


def _pruned(model: MessageModel) -> MessageModel:
    """Without the choices that nothing depends on."""
    model = replace(
        model, checks=[each for each in model.checks if each.statement.fails is not FALSE]
    )
    needed, terms = set(model.wanted), []
    for term in reversed(model.terms):
        if term.choice is None or term.choice in needed:
            needed.update(stores_read(term.nodes))
            terms.append(term)
    return replace(model, terms=terms[::-1])


def _family(term: MessageTerm) -> ExponentialFamily:
    choice, law = term.choice, term.law
    assert choice is not None
    assert law is not None
    if choice.kind is not float:
        if choice.count > MOST_VALUES:
            message = "messages cannot list all the values of this choice; use smc or lmh"
            raise Unsupported(message, term.site.position)
        return DiscreteBelief(int(choice.count))
    match law:
        case graphs.ArrayLaw(multivariate.Dirichlet):
            return DirichletBelief(choice.shape[-1])
        case graphs.ArrayLaw(multivariate.Wishart):
            return WishartBelief(choice.shape[-1])
    ends = support(choice.law if isinstance(law, Switch) else law)
    bounds = tuple(end.value if type(end) is Constant else None for end in ends)
    return BETA if bounds == (0, 1) else GAMMA if bounds == (0, INF) else GAUSSIAN


def _shared_comparisons(model: MessageModel) -> dict[Node, Site]:
    """Those that decide more than one thing, which must all see the same outcome."""
    seen = set(comparisons(nodes_of(model.result)))
    shared = {}
    for term in model.terms:
        deciding = comparisons([term.guard]) if term.choice else []
        for test in comparisons(term.nodes):
            passes = frozenset(term.plates)
            if test.axes <= passes and (test in seen or test in deciding or test.axes < passes):
                shared[test] = term.site
            seen.add(test)
    return shared
