"""Where SMC may compare its particles (after Lundén, Çaylak, Ronquist and Broman, 2023).

Resampling is right wherever it is done, but helps only where all runs have seen the same data. So
within a *data walk*, a loop or recursion that steps through data, a form that chance may skip or
repeat does not pause. Its weight waits for the next form that does, and a pass that is not sure to
meet one begins with a pause of its own. Outside any data walk there is no better place to wait
for, and every form pauses.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ....stdlib.errors import Position
from ....stdlib.numeric import INF
from ....stdlib.registry import Effect
from ...runtime.functions import node_of
from ...syntax import core_tree
from ...syntax.core_tree import Call, Clause, Const, Expression, Factor, Fn, Local, Loop, Observe
from ..optimiser.inlining import simplify_one_pass
from ..optimiser.tree_rewriting import mapped
from .effects import known_function

Repetition = Loop | Clause
Weighing = Observe | Factor

_CHANCE = Effect.SAMPLE | Effect.RANDOM | Effect.MEMORY


class Weighings(NamedTuple):
    """The forms that some code may weigh by, other than those of a data walk within it."""

    aligned: frozenset[Weighing] = frozenset()
    unaligned: frozenset[Weighing] = frozenset()
    always_pauses: bool = False
    repeats: frozenset[tuple[Repetition, bool]] = frozenset()
    """The repetitions around it that it may go on with, and whether chance decides that."""

    def by_chance(self) -> Weighings:
        repeats = frozenset((each, True) for each, _ in self.repeats)
        return Weighings(unaligned=self.aligned | self.unaligned, repeats=repeats)


def _in_turn(parts: Iterable[Weighings]) -> Weighings:
    total = Weighings()
    for part in parts:
        if any(part):
            total = Weighings(*(one | other for one, other in zip(total, part, strict=True)))  # type: ignore[operator]
    return total


class Alignment:
    """The analysis of one query, and of the known functions through which it observes."""

    def __init__(self, query: Clause, effect_of: Callable[[Expression], Effect]) -> None:
        self.effect_of = effect_of
        self.bodies = {query: query.body}
        self.callees: dict[Expression, Clause] = {}
        self.flows: dict[Local, list[Expression]] = defaultdict(list)
        """Every expression whose value a variable may take."""
        self.deferred: set[Weighing] = set()
        self.pausing: set[Weighing] = set()
        self.barriers: dict[Repetition, Position] = {}
        """The data walks whose passes need a pause of their own."""
        self._summaries: dict[Clause, Weighings] = {}
        self._reads: dict[Expression, set[Local]] = {}
        self._find_flows(query.body, None)
        self.random = self._random_variables()
        outside = self._summarise(query.body, None)
        self.pausing |= outside.aligned
        # Inlining takes the first pass of a recursion out of it.
        sites = {each.site for each in self.deferred}
        self.deferred |= {each for each in outside.unaligned if each.site in sites}

    def aligned_body(self, clause: Clause) -> Expression | None:
        """A clause's simplified body with its pauses marked, if the analysis has reached it."""

        def marked(node: Expression) -> Expression:
            made = mapped(marked, node)
            if isinstance(made, Weighing) and node in self.deferred and node not in self.pausing:
                return replace(made, site=replace(made.site, pauses=False))
            if isinstance(node, Loop) and isinstance(made, Loop) and node in self.barriers:
                return replace(made, body=self._after_barrier(node, made.body))
            return made

        body = self.bodies.get(clause)
        return body and self._after_barrier(clause, marked(body))

    def _after_barrier(self, walk: Repetition, body: Expression) -> Expression:
        if walk not in self.barriers:
            return body
        barrier = Factor(core_tree.Site("factor", self.barriers[walk]), Const(0.0))
        return core_tree.let([(None, barrier)], body)

    # Which values depend on chance

    def _find_flows(self, node: Expression, loop: Loop | None) -> None:
        pairs: Iterable[tuple[Local | None, Expression]] = ()
        match node:
            case Fn():
                return
            case core_tree.Let(bindings):
                pairs = bindings
            case Loop(state, sources):
                pairs = *state, *sources
            case core_tree.Recur(arguments) if loop:
                pairs = zip(loop.binds(), arguments, strict=False)
            case Call(spread=False) if clause := self._observing_callee(node):
                self.callees[node] = clause
                pairs = zip(clause.parameters, node.arguments, strict=False)
                if clause not in self.bodies:
                    self.bodies[clause] = simplify_one_pass(clause)
                    self._find_flows(self.bodies[clause], None)
        for local, value in pairs:
            if local and value is not local:
                self.flows[local].append(value)
        for child in node.children():
            self._find_flows(child, node if isinstance(node, Loop) and child is node.body else loop)

    def _observing_callee(self, node: Call) -> Clause | None:
        callee = node.callee
        is_defined = isinstance(callee, core_tree.Global) and callee.var.bound
        function = node_of(callee.var.value) if is_defined else known_function(callee)  # type: ignore[attr-defined]
        clause = function.clause_for(len(node.arguments)) if function else None
        return clause if clause and self.effect_of(node) & Effect.OBSERVE else None

    def _random_variables(self) -> set[Local]:
        readers, found = defaultdict(list), []
        for local, values in self.flows.items():
            for value in values:
                if self.effect_of(value) & _CHANCE:
                    found.append(local)
                for each in value.free:
                    readers[each].append(local)
        for local in found:
            found += readers.pop(local, ())
        return set(found)

    def _is_random(self, node: Expression) -> bool:
        return bool(node.free & self.random or self.effect_of(node) & _CHANCE)

    def _variables_behind(self, node: Expression) -> set[Local]:
        if node not in self._reads:
            found, pending = set(node.free), [*node.free]
            while pending:
                for value in self.flows.get(pending.pop(), ()):
                    pending += value.free - found
                    found |= value.free
            self._reads[node] = found
        return self._reads[node]

    # Which forms all runs meet

    def _summarise(self, node: Expression, loop: Loop | None) -> Weighings:
        match node:
            case Const() | Local() | Fn():
                return Weighings()
            case core_tree.If(test, then, otherwise):
                one, other = self._summarise(then, loop), self._summarise(otherwise, loop)
                arms = _in_turn((one, other))
                arms = arms._replace(always_pauses=one.always_pauses and other.always_pauses)
                arms = arms.by_chance() if any(arms) and self._is_random(test) else arms
                return _in_turn((self._summarise(test, loop), arms))
            case Loop():
                around = [self._summarise(each, loop) for each in node.children()[:-2]]
                passes = self._repeated(node, self._summarise(node.body, node))
                return _in_turn((*around, passes, self._summarise(node.done, loop)))
        parts = [self._summarise(each, loop) for each in node.children()]
        match node:
            case Factor(log_weight=Const(float() as weight)) if weight == -INF:
                parts.append(Weighings(unaligned=frozenset({node})))  # A run ends here.
            case Observe() | Factor():
                parts.append(Weighings(frozenset({node}), always_pauses=True))
            case core_tree.Recur() if loop:
                parts.append(Weighings(repeats=frozenset({(loop, False)})))
            case Call() if node in self.callees:
                parts.append(self._called(self.callees[node]))
        return _in_turn(parts)

    def _called(self, clause: Clause) -> Weighings:
        if clause not in self._summaries:
            self._summaries[clause] = Weighings(repeats=frozenset({(clause, False)}))
            body = self._summarise(self.bodies[clause], None)
            recurs = any(each is clause for each, _ in body.repeats)
            self._summaries[clause] = self._repeated(clause, body) if recurs else body
        return self._summaries[clause]

    def _repeated(self, walk: Repetition, body: Weighings) -> Weighings:
        """What is left to the code around a loop or recursion, given one pass of it."""
        repeats = frozenset(each for each in body.repeats if each[0] is not walk)
        if not self._walks_data(walk, body):
            return body._replace(repeats=repeats).by_chance()
        self.pausing |= body.aligned
        self.deferred |= body.unaligned
        if body.unaligned and not body.always_pauses:
            places = (each.site.position for each in body.unaligned)
            self.barriers[walk] = min(places, key=lambda place: (place.line, place.column))
        return Weighings(repeats=repeats)

    def _walks_data(self, walk: Repetition, body: Weighings) -> bool:
        """Whether chance does not set the number of passes, or each weighs data of its own."""
        sources = dict(walk.sources) if isinstance(walk, Loop) else {}
        if not all(map(self._is_random, sources.values())):
            return True
        if not sources and (walk, True) not in body.repeats:
            return True
        changing = {
            local
            for local in walk.binds()
            if local in sources
            or any(local in self._variables_behind(each) for each in self.flows.get(local, ()))
        }
        return any(
            changing & self._variables_behind(each.value)
            if isinstance(each, Observe)
            else (changing - self.random) & self._variables_behind(each.log_weight)
            for each in body.aligned | body.unaligned
        )


def with_parameters_marked(
    body: Expression, effect_of: Callable[[Expression], Effect]
) -> Expression:
    """A query's body that pauses at its static parameters: the choices of its opening steps, up
    to the first step that observes, or that draws inside a function which is not inlined."""

    def marked(node: Expression) -> Expression:
        made = mapped(marked, node)
        if isinstance(made, core_tree.Sample):
            return replace(made, site=replace(made.site, pauses=True))
        return made

    def hides_draws(node: Expression) -> bool:
        return isinstance(node, Call) and bool(
            effect_of(replace(node, arguments=tuple(map(_without_draws, node.arguments))))
            & (Effect.SAMPLE | Effect.RANDOM)
        )

    if not isinstance(body, core_tree.Let):
        return body
    steps = [*body.bindings]
    for index, (local, value) in enumerate(steps):
        if effect_of(value) & Effect.OBSERVE or any(map(hides_draws, value.walk())):
            break
        steps[index] = local, marked(value)
    return core_tree.Let(tuple(steps), body.body)


def _without_draws(argument: Expression) -> Expression:
    return argument if isinstance(argument, Const | Local | Fn) else core_tree.NIL
