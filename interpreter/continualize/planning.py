"""Which forms change: the choices that can be relaxed, and the tests that then need correcting."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ...stdlib.core import collections
from ...stdlib.distributions import Distribution
from ...stdlib.errors import Position
from ...stdlib.registry import primitive_of
from ...stdlib.values import Value
from ..expander.base_measures import as_written
from ..graph.densities import is_discrete
from ..graph.factors import flatten
from ..graph.nodes import Apply, Constant, Node, Read, Sum
from ..graph.rewrite import random_nodes, stores_read, walk
from ..graph.statements import (
    Check,
    Choice,
    DiracLaw,
    DiscreteLaw,
    MixtureLaw,
    Observation,
    nodes_in,
)
from ..graph.symbolic_values import nodes_of
from ..staging.primitives import unmet_needs
from ..staging.rules.arithmetic import REAL_FUNCTIONS
from ..syntax import core_tree
from .dataflow import Dataflow, RandomCall, number_in, random_numbers, spacing
from .relaxations import (
    COINS,
    CONTINUITY,
    EQUALITIES,
    GAUSSIAN,
    SUPPORTED,
    Comparison,
    Offset,
    Relaxation,
    coin_edits,
)
from .source_edits import Edit
from .source_program import SourceProgram

_ANY_NUMBER = {
    *("+", "-", "*", "/", "inc", "dec", "min", "max", "abs", "double", "float", "hypot", "log10"),
    *("add", "sub", "mul", "div", "scale", "mmul", "normal-pdf", "conj!", "assoc-in", "const"),
    *("conj", "not", "boolean", "store", "atom", "%write", "%predict", "%remember", "%missing?"),
    *("reduced?", "unreduced", "nil?", "some?", "number?", "fn?", "keyword?", "sequential?"),
    *REAL_FUNCTIONS.keys() - {"floor", "ceil", "rint", "signum"},
}
"""Primitives that do not mind whether a number is whole."""
_PARTIAL = ("/", "div", "sqrt", "log", "log1p", "log10", "pow", "log-gamma-fn")
_LOCATIONS = ("mean", "loc", "mu", "logit", "x", "shift", "dist", "dists")
_WHOLE = {"binomial": 1, "uniform-discrete": 2}
"""How many first parameters must be whole unless the distribution is relaxed too."""
_MOST_ALIASES = 50
_COUNTING = {*SUPPORTED, *COINS, "discrete", "categorical", "truncated"}
MARKED = "is marked const"


class RelaxationPlan:
    """`left` says, for each place that stays discrete, why. Without `choices`, all of those do."""

    def __init__(
        self, program: SourceProgram, argument: Value, beta: float, *, choices: bool
    ) -> None:
        self.program, self.beta = program, beta
        self.left: dict[Position, str] = {}
        self.makers: dict[core_tree.Site, list[core_tree.Call | None]] = defaultdict(list)
        """The calls that make each site's distribution, with None for one that is not found."""
        self._stopping: set[Position] = set()
        self._read_trees()
        atoms = {site.position for site in self.makers if "dirac" in self._families(site)}
        self.flow = Dataflow(program.query, argument, atoms)
        listed = (each.statement for each in flatten(self.flow.graph.body))
        self._scored = [each for each in listed if isinstance(each, Choice | Observation)]
        self.sites: dict[Position, core_tree.Site] = {}
        """The places that are relaxed."""
        self.coins: list[Position] = []
        self.signed: set[Position] = set()
        """Those whose value must keep its support."""
        tests = self._follow_calls()
        self._follow_graph(tests)
        self._choose_sites(choices=choices)
        self._leave_what_must_be_whole()
        found = (self._comparison(calls) for calls in tests.values())
        self.comparisons = [each for each in found if each]
        self.replaced: dict[Position, Relaxation] = {
            call.position: self._relaxation(site, _name(call))
            for site in self.sites.values()
            for call in self._discrete_makers(site)
        }
        used = dict.fromkeys(self.replaced.values())
        self.helpers = [each.definition(program, beta) for each in used]

    def edits(self, offsets: Sequence[Offset]) -> list[Edit]:
        """Every change, given the offsets of all the comparisons in turn."""
        program, remaining = self.program, iter(offsets)
        edits = [
            program.spans[position].parts[0].replaced(program.unused(relaxation.name))
            for position, relaxation in self.replaced.items()
        ]
        for position in self.coins:
            edits += coin_edits(program, program.spans[position])
        for each in self.comparisons:
            edits += each.edits(program, [next(remaining) for _ in each.textbook])
        return edits

    def _read_trees(self) -> None:
        for node in self.program.nodes():
            if isinstance(node, core_tree.Sample | core_tree.Observe):
                written = as_written(node.distribution)
                self.makers[_unnamed(node.site)] += self._makers(written, set())
            elif isinstance(node, core_tree.If) and _recurs(node.then) != _recurs(node.otherwise):
                self._stopping.update(each.position for each in _calls(node.test))
            elif isinstance(node, core_tree.Call) and _name(node) == "const":
                for each in node.walk():
                    if isinstance(each, core_tree.Sample | core_tree.Observe):
                        self.left[each.site.position] = MARKED

    def _makers(
        self, node: core_tree.Expression | None, seen: set[core_tree.Fn]
    ) -> Iterator[core_tree.Call | None]:
        """Follows branches, names, mixtures and the user's functions back to the constructors."""
        follow = partial(self._makers, seen=seen)
        match node := self._named(node):
            case core_tree.If(_, then, otherwise):
                yield from (*follow(then), *follow(otherwise))
            case core_tree.Let(_, body):
                yield from follow(body)
            case core_tree.Call(_, (_, parts)) if _name(node) == "mixture":
                match self._named(parts):
                    case core_tree.Call(core_tree.Const(collections.vector), items):
                        yield from (maker for each in items for maker in follow(each))
                    case _:
                        yield None
            case core_tree.Call(_, (base, _, _)) if _name(node) == "affine":
                yield from follow(base)
            case core_tree.Call(core_tree.Const()):
                yield node
            case core_tree.Call(callee) if isinstance(called := self._named(callee), core_tree.Fn):
                if called not in seen:
                    seen.add(called)
                    yield from (maker for each in called.clauses for maker in follow(each.body))
            case _ if not isinstance(node, core_tree.Const):
                yield None

    def _named(self, node: core_tree.Expression | None) -> core_tree.Expression | None:
        """What a name is bound to, if that is known."""
        for _ in range(_MOST_ALIASES):
            if isinstance(node, core_tree.Local):
                node = node.definition
            elif isinstance(node, core_tree.Global):
                node = self.program.values.get(node.var)
        return node

    def _families(self, site: core_tree.Site) -> set[str]:
        return {_name(each) for each in self.makers[_unnamed(site)] if each}

    def _discrete_makers(self, site: core_tree.Site) -> list[core_tree.Call]:
        known = SUPPORTED if site.kind == "sample" else GAUSSIAN
        return [each for each in self.makers[_unnamed(site)] if each and _name(each) in known]

    def _is_written(self, position: Position, name: str) -> bool:
        span = self.program.spans.get(position)
        return span is not None and span.head == name

    def _leave(self, nodes: Iterable[Node], why: str) -> None:
        for position in self.flow.sources(nodes):
            self.left.setdefault(position, why)

    def _follow_calls(self) -> dict[Position, list[RandomCall]]:
        """Leave discrete what a call needs whole. Gives the tests that can be corrected."""
        tests: dict[Position, list[RandomCall]] = defaultdict(list)
        for call in self.flow.calls:
            position, callee, arguments, _ = call
            primitive, where = primitive_of(callee), f"at {position}"
            name = primitive.name if primitive else ""
            if primitive is None:
                self._leave(random_numbers(arguments[:1]), f"is an index {where}")
            elif name == "const":
                for store in stores_read(nodes_of(arguments)):
                    if isinstance(store, Choice):
                        self.left[store.site.position] = MARKED
            elif _constructor(callee):
                self._note_parameters(callee.fields, arguments)
            elif name in EQUALITIES or name in CONTINUITY:
                if position in self._stopping:
                    self._leave(random_numbers(arguments), f"is a loop count {where}")
                elif self._can_correct(call, name):
                    tests[position].append(call)
                else:
                    self._leave(random_numbers(arguments), f"is counted or matched {where}")
            elif name in _PARTIAL:
                dividends = name in ("/", "div") and len(arguments) > 1
                self.signed |= self.flow.sources(random_numbers(arguments[dividends:]))
            elif name not in _ANY_NUMBER:
                needed = (arguments[at] for at in unmet_needs(primitive, arguments))
                self._leave(random_numbers(needed), f"must be whole {where}")
        return tests

    def _note_parameters(self, fields: Sequence[str], arguments: Sequence[Value]) -> None:
        for field, argument in zip(fields, arguments, strict=False):
            if field not in _LOCATIONS:
                sources = self.flow.sources(nodes_of(argument))
                self.signed |= sources
                for position in sources.intersection(self.flow.atoms) if field == "p" else ():
                    self.left.setdefault(position, "has a point mass that is used as a probability")

    def _can_correct(self, call: RandomCall, name: str) -> bool:
        most = 1 if name.endswith("?") else 2 if name in EQUALITIES else 3
        count = len(call.arguments)
        return (
            self._is_written(call.position, name)
            and len(self.program.spans[call.position].parts) == count + 1
            and min(most, 2) <= count <= most
            and all(number_in(each) is not None for each in call.arguments)
        )

    def _follow_graph(self, tests: dict[Position, list[RandomCall]]) -> None:
        """The same for numbers that were inside a collection when it was used."""
        graph = self.flow.graph
        results = [call.result for calls in tests.values() for call in calls]
        corrected = set(walk(nodes_of(tuple(results))))
        roots = nodes_of((graph.result, graph.predicts))
        for factor in flatten(graph.body):
            roots += [] if isinstance(factor.statement, Check) else factor.nodes
        for node in random_nodes(roots):
            op = node.op if type(node) is Apply else None
            if type(node) is Read or op == "pick":
                self._leave(node.operands[: 1 if op else None], "is an index")
            elif type(node) is Sum:
                self._leave(node.operands[1:], "is a loop count")
            elif op == "eq" and node not in corrected and len(set(node.operands)) > 1:
                self._leave(node.operands, "is matched inside a collection")

    def _choose_sites(self, *, choices: bool) -> None:
        for each in self._scored:
            if isinstance(each, Choice) and choices and each.kind is not float:
                self._consider(each.site, is_label=isinstance(each.law, DiscreteLaw))
            elif isinstance(each, Observation) and isinstance(each.value, Node):
                if not isinstance(each.law, MixtureLaw) and not is_discrete(each.law):
                    self.signed |= self.flow.sources([each.value])
                elif (
                    each.law.value if isinstance(each.law, DiracLaw) else each.value
                ).kind is bool:
                    self.left.setdefault(each.site.position, "observes a boolean")
                elif self._discrete_makers(each.site):
                    self._consider(each.site, is_label=False)
        self.sites = {at: site for at, site in self.sites.items() if at not in self.left}

    def _consider(self, site: core_tree.Site, *, is_label: bool) -> None:
        position, makers = site.position, self._discrete_makers(site)
        span, families = self.program.spans.get(position), self._families(site)
        counting = families & _COUNTING if site.kind == "observe" else set()
        named = (self._is_written(each.position, _name(each)) for each in makers)
        if "const" in families:
            self.left[position] = MARKED
        elif len(counting) > 1 and not counting <= GAUSSIAN.keys() - {"dirac"}:
            # Densities of unlike widths, or a density and a mass, would be weighed wrongly.
            self.left.setdefault(position, "weighs unlike kinds of count against each other")
        elif span and span.head == "sample" and span.parts[-1].head in families & {*COINS}:
            if self.left.get(position) != MARKED and position not in self.coins:
                self.left.pop(position, None)  # Its value stays whole.
                self.coins.append(position)
        elif position in self.flow.not_numbers or (is_label and not makers):
            self.left.setdefault(position, "is a label")
        elif not makers or None in self.makers[_unnamed(site)] or not all(named):
            self.left.setdefault(position, "does not name a distribution that can be relaxed")
        else:
            self.sites[position] = site

    def _leave_what_must_be_whole(self) -> None:
        """A distribution that stays discrete needs whole parameters and values, and so on back."""
        users: dict[Position, list[core_tree.Site]] = defaultdict(list)
        for site in self.makers:
            for maker in self._discrete_makers(site):
                users[maker.position].append(site)
        discrete = [each for each in self._scored if _is_discrete(each)]
        count = -1
        while count != len(self.sites):
            count, relaxed = len(self.sites), set()
            for position, sites in users.items():
                kinds = {each.kind for each in sites if each.position in self.sites}
                if len(kinds) == 1 and not any(each.position in self.left for each in sites):
                    relaxed.add(position)
                    continue
                for site in sites if kinds else ():
                    self.left.setdefault(site.position, "shares its distribution with another form")
            for position, callee, arguments, _ in self.flow.calls:
                if (name := _constructor(callee)) in _WHOLE and position not in relaxed:
                    needed = random_numbers(arguments[: _WHOLE[name]])
                    self._leave(needed, f"must be whole at {position}")
            for each in discrete:
                if isinstance(each, Observation) and each.site.position not in self.sites:
                    needed = nodes_in(each.law) if isinstance(each.law, DiracLaw) else []
                    self._leave(
                        needed + nodes_in(each.value), f"must be whole at {each.site.position}"
                    )
            self.sites = {at: site for at, site in self.sites.items() if at not in self.left}
        shown = {each.site.position for each in discrete}.difference(self.coins)
        self.left = {at: why for at, why in self.left.items() if at in shown}

    def _relaxation(self, site: core_tree.Site, family: str) -> Relaxation:
        keeps = site.kind == "sample" and (site.position in self.signed or family not in GAUSSIAN)
        return (SUPPORTED if keeps else GAUSSIAN)[family]

    def _comparison(self, calls: list[RandomCall]) -> Comparison | None:
        span = self.program.spans[calls[0].position]
        arguments = [each for call in calls for each in call.arguments]
        is_equality = span.head in EQUALITIES
        # Equality with a value that was continuous before stays impossible.
        sources = self.flow.sources(random_numbers(arguments), far=not is_equality)
        if sources.isdisjoint(self.sites) or (
            is_equality and all(type(each.result) is bool for each in calls)
        ):
            return None
        sides = [node for node in map(number_in, arguments) if node is not None]
        step = spacing(each for each in sides if type(each) is not Constant)
        scale = float(step or 1)
        if is_equality:
            return Comparison(span, (-0.5 * scale, 0.5 * scale), scale)
        # A threshold that no value can equal needs no moving.
        offset = CONTINUITY[span.head] * scale if step and step == spacing(sides) else 0.0
        return Comparison(span, (-offset, offset) if len(span.parts) > 3 else (offset,), scale)


def _unnamed(site: core_tree.Site) -> core_tree.Site:
    """The reader makes up new names for `%` each time that it reads a form."""
    return core_tree.Site(site.kind, site.position)


def _constructor(callee: Value) -> str:
    return callee.name if isinstance(callee, type) and issubclass(callee, Distribution) else ""


def _is_discrete(statement: Choice | Observation) -> bool:
    if isinstance(statement, Observation):
        return (
            isinstance(statement.value, Node)
            and statement.value.kind is not bool
            and is_discrete(statement.law)
        )
    return statement.kind is not float


def _name(call: core_tree.Call) -> str:
    primitive = (
        primitive_of(call.callee.value) if isinstance(call.callee, core_tree.Const) else None
    )
    return primitive.name if primitive else ""


def _calls(node: core_tree.Expression) -> Iterator[core_tree.Call]:
    return (each for each in node.walk() if isinstance(each, core_tree.Call))


def _recurs(node: core_tree.Expression) -> bool:
    if isinstance(node, core_tree.If):
        return _recurs(node.then) or _recurs(node.otherwise)
    return (
        _recurs(node.body) if isinstance(node, core_tree.Let) else isinstance(node, core_tree.Recur)
    )
