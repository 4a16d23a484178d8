"""An interpreter of the core tree whose every step serves all the lanes in hand."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from math import exp
from operator import attrgetter
from typing import Any

import numpy as np

from ....stdlib import mem_and_store
from ....stdlib.core.collections import nth
from ....stdlib.distributions import primitives
from ....stdlib.distributions.result_table import ResultTable
from ....stdlib.errors import Unsupported
from ....stdlib.registry import NAMESPACES, Effect, primitive_of
from ....stdlib.run_state import Run
from ....stdlib.values import (
    MISSING,
    Collection,
    Keyword,
    Value,
    iterate,
    realize,
    sequence_of,
    truthy,
)
from ...compiler.analysis.effects import Effects
from ...compiler.optimiser.inlining import Simplifier
from ...compiler.optimiser.log_probabilities import with_precise_logs
from ...compiler.optimiser.tree_rewriting import yields
from ...compiler.query_compiler import factory_of
from ...runtime.functions import NestedQuery, Query, source_of
from ...runtime.pauses import as_log_weight
from ...syntax import core_tree
from ...syntax.core_tree import Call, Clause, Const, Expression, Fn, Local, in_order
from ...syntax.vars import Var, code_cache
from .batched_calls import BatchedCalls
from .columns import Column, Composite
from .lockstep import NO_ITEMS, NoRuns, Outcome, make_vector, observed_log_density

Scope = dict[Local, Value]
_VECTOR = NAMESPACES["clojure.core"]["vector"].value
_EXACT_OPTIONS = [[], *([Keyword("algorithm"), Keyword(each)] for each in ("enumerate", "exact"))]
_RECUR = object()


def _make_sequence(*items: Value) -> Value:
    return sequence_of(items)


def _is_memoised(node: Fn) -> bool:
    return node.name == "memoised" and node.position.document.library


class _MemKeeper(Simplifier):
    def is_worth_it(self, call: Call, function: Fn, clause: Clause) -> bool:
        return not _is_memoised(function) and super().is_worth_it(call, function, clause)


@code_cache
def _simplified(clause: Clause, redefinitions: int) -> Expression:
    return with_precise_logs(_MemKeeper(snapshot=True).node(clause.body, {}))


@code_cache
def _compiled(node: core_tree.Loop | core_tree.Collect) -> Value:
    """The function from an expression's free variables to its value."""
    return factory_of(Fn("loop", (Clause(in_order(node.free), None, node),), None, node.position))()


class LaneEvaluator(BatchedCalls):
    """`escaping` is what a function may do if the code does not say which it is."""

    def __init__(self, run: Run, escaping: Effect) -> None:
        super().__init__(run)
        self.effects = Effects()
        self.unknowns_act = bool(escaping & ~Effect.RANDOM)
        self.conditional = NAMESPACES["anglican.emit"]["conditional"].value
        self.special: dict[Value, Callable[..., Value]] = {
            _VECTOR: lambda *items: Composite(make_vector, items),
            self.conditional: lambda *given: Composite(self.conditional, given),
            NAMESPACES["lambeth.core"]["posterior"].value: self._posterior,
            NAMESPACES["lambeth.core"]["log-evidence"].value: self._log_evidence,
            NAMESPACES["lambeth.core"]["probability"].value: self._probability,
            nth: self._nth,
            primitives.log_density: self._log_density,
            primitives.pdf: lambda *given: self.apply(exp, [self._log_density(*given)]),
            mem_and_store.predict: self._predict,
            # `recall` keeps the values of `mem` calls, so their own steps have nothing to do.
            mem_and_store.memo_table: mem_and_store.MemoTable,
            mem_and_store.memo_key: lambda *_: None,
            mem_and_store.recall: lambda *_: MISSING,
            mem_and_store.enter_memo: lambda *_: self.events,
            mem_and_store.remember: self._remember,
        }

    def evaluate(self, node: Any, scope: Scope) -> Value:
        match node:
            case Local():
                return scope[node]
            case Const():
                return node.value
            case Call():
                callee = self.evaluate(node.callee, scope)
                arguments = [self.evaluate(each, scope) for each in node.arguments]
                return (self._call_spread if node.spread else self.call)(callee, arguments)
            case core_tree.If() | core_tree.Let():
                return self.pool(start := self.lanes, self.join(start, self._outcomes(node, scope)))
            case core_tree.Sample():
                self.events += 1
                self.evaluate(node.identifier, scope)
                return self.choose(self.evaluate(node.distribution, scope))
            case core_tree.Observe() | core_tree.Factor():
                self.events += 1
                given = [self.evaluate(each, scope) for each in node.children()]
                if len(given) > 1:
                    return self.weigh(self.score(given[1], given[2], observed_log_density))
                is_floats = type(given[0]) is Column and type(given[0].values) is np.ndarray
                return self.weigh(given[0] if is_floats else self.apply(as_log_weight, given))
            case Fn():
                return Composite(node, tuple(scope[each] for each in node.captures))
            case core_tree.Global():
                return node.var.value
            case core_tree.Recur():
                return Composite(_RECUR, tuple(self.evaluate(x, scope) for x in node.arguments))
            case core_tree.Yield():
                return self._gather(0, self.evaluate(node.value, scope))
            case core_tree.Loop() | core_tree.Collect():
                free = [scope[each] for each in in_order(node.free)]
                if self._is_pure(node, free) and not yields(node):
                    return self.apply(_compiled(node), free)
                if isinstance(node, core_tree.Loop):
                    return self.pool(self.lanes, self._loop(node, scope))
                return self._collect(node, scope)
        raise Unsupported("lanes cannot follow a try")

    def _is_pure(self, node: Expression, given: Sequence[Value]) -> bool:
        """Whether compiled code may stand for an expression, given the values that it can see."""
        effect, called = self.effects.of(node)
        if not (called or effect & Effect.UNKNOWN):
            return not effect
        return not (effect & ~Effect.UNKNOWN or self.unknowns_act or any(map(_has_code, given)))

    def _outcomes(self, node: Any, scope: Scope) -> list[Outcome]:
        """The lanes that reach each end of an expression, with their value there."""
        with suppress(NoRuns):
            while isinstance(node, core_tree.Let):
                for local, value in node.bindings:
                    scope[local] = self.evaluate(value, scope)  # type: ignore[index]
                node = node.body
            if not isinstance(node, core_tree.If):
                value = self.evaluate(node, scope)
                return [(self.lanes, value)]
            test = self.evaluate(node.test, scope)
            truths = self.split(type(test) is Composite or self.apply(truthy, [test]))
            branches = (node.then if each else node.otherwise for each in truths)
            return [outcome for each in branches for outcome in self._outcomes(each, scope)]
        return []

    def _loop(self, node: core_tree.Loop, scope: Scope) -> Value:
        state = [self.evaluate(value, scope) for _, value in node.state]
        sources = [self._items_of(self.evaluate(value, scope)) for _, value in node.sources]
        start, ends = self.lanes, list[Outcome]()
        while True:
            self.count_step()
            scope.update(zip((local for local, _ in node.state), state, strict=True))
            items = [next(each, MISSING) for each in sources]
            scope.update(zip((local for local, _ in node.sources), items, strict=True))
            ragged = [
                item
                for item, source in zip(items, sources, strict=True)
                if item is MISSING or type(source) is map
            ]
            before, again = self.lanes, list[Outcome]()
            for goes_on in self.split(self.apply(_has_items, ragged)):
                for outcome in self._outcomes(node.body if goes_on else node.done, scope):
                    recurs = type(outcome[1]) is Composite and outcome[1].maker is _RECUR
                    (again if recurs else ends).append(outcome)
            if not again:
                return self.join(start, ends)
            state = self.pool(start, self.join(before, again)).parts

    def _items_of(self, source: Value) -> Iterator[Value]:
        """A source's items. A column's are a `map`, and MISSING in lanes that have run out."""
        if type(source) is Composite and source.maker in (make_vector, _make_sequence):
            return iter(source.parts)
        if type(source := self.made(source)) is not Column:
            return (each for each in iterate(source))
        lists = self.apply(lambda each: tuple(realize(each)), [source])
        return map(lambda at: self.apply(partial(_item_at, at), [lists]), count())  # noqa: C417

    def _collect(self, node: core_tree.Collect, scope: Scope) -> Value:
        outer = self._exchange(0, NO_ITEMS)
        self.evaluate(node.body, scope)
        items = self._exchange(0, outer)
        if type(items) is Composite:
            return Composite(_make_sequence, items.parts)
        return self.apply(lambda each: sequence_of(tuple(each)), [items])

    def _exchange(self, place: int, items: Value) -> Value:
        """Replace what the lanes have yielded, at place 0, or predicted. Gives what was there."""
        parts = [*self.lanes.gathered.parts]
        before, parts[place] = parts[place], items
        self.lanes.gathered = Composite(make_vector, tuple(parts))
        return before

    def _gather(self, place: int, item: Value) -> None:
        items = self.lanes.gathered.parts[place]
        if type(items) is Composite:
            self._exchange(place, Composite(make_vector, (*items.parts, item)))
        else:
            self._exchange(place, self.apply(lambda some, one: some.conj(one), [items, item]))

    def _call_spread(self, callee: Value, arguments: list[Value]) -> Value:
        *fixed, rest = arguments
        if type(rest) is Composite and rest.maker in (make_vector, _make_sequence):
            return self.call(callee, [*fixed, *rest.parts])
        if (primitive := primitive_of(callee)) and not primitive.effect:
            return self.apply(lambda *given: callee(*given[:-1], *realize(given[-1])), arguments)
        return self._by_cases(rest, lambda each: self.call(callee, [*fixed, *realize(each)]))

    def _by_cases(self, value: Value, go_on: Callable[[Value], Value]) -> Value:
        start, outcomes = self.lanes, []
        for each in self.split(self.made(value)):
            with suppress(NoRuns):
                result = go_on(each)
                outcomes.append((self.lanes, result))
        return self.join(start, outcomes)

    def call(self, callee: Value, arguments: list[Value]) -> Value:
        self.count_step()
        if primitive := primitive_of(callee):
            if special := self.special.get(callee):
                return special(*arguments)
            if primitive.effect:
                raise Unsupported(f"lanes cannot call {primitive.name}")
            return self.apply(callee, arguments)
        if type(callee) is Composite and type(callee.maker) is Fn and not callee.maker.is_query:
            return self._enter(callee.maker, callee.parts, callee, arguments)
        if type(callee) is Composite and callee.maker is self.conditional:
            return self._answer(callee.parts[0], Composite(make_vector, tuple(arguments)))
        if isinstance(callee, NestedQuery):
            return self._answer(callee.value, Composite(make_vector, tuple(arguments)))
        if closure := source_of(callee):
            clause = closure.node.clause_for(len(arguments))
            if clause and self._is_pure(clause.body, arguments):
                return self.apply(callee, arguments)
            return self._enter(*closure, callee, arguments)
        if isinstance(callee, Var):
            return self.call(callee.value, arguments)
        callees = self.listed(callee := self.made(callee))[0]
        if all(isinstance(each, Keyword | Collection) for each in callees):
            return self.apply(lambda function, *given: function(*given), [callee, *arguments])
        if type(callee) is not Column:
            raise Unsupported("lanes cannot call this function")
        return self._by_cases(callee, lambda each: self.call(each, arguments))

    def _enter(
        self,
        node: Fn,
        captured: Sequence[Value],
        itself: Value,
        arguments: list[Value],
        *,
        is_new: bool = False,
    ) -> Value:
        """`is_new` says that a `mem` call has been looked up and not found."""
        if not (clause := node.clause_for(len(arguments))):
            raise Unsupported("a call has the wrong number of arguments")
        if _is_memoised(node) and not is_new:
            call = Composite(node, (*captured, *arguments))
            count = len(captured)
            return self.recall(
                call, lambda *x: self._enter(node, x[:count], None, [*x[count:]], is_new=True)
            )
        scope: dict[Any, Value] = dict(zip(node.captures, captured, strict=True))
        scope.update(zip(clause.parameters, arguments, strict=False))
        rest = tuple(arguments[len(clause.parameters) :])
        scope[clause.rest] = Composite(_make_sequence, rest) if rest else None
        scope[node.itself] = itself
        body = _simplified(clause, Var.redefinitions)
        if node.is_query:  # Its runs are added up anyway, so pooling them would gain nothing.
            return self.join(self.lanes, self._outcomes(body, scope))
        return self.evaluate(body, scope)

    def run_query(self, query: Value, argument: Value) -> Value:
        """The result of a query, whose runs are then the lanes in hand."""
        node, captured = query.closure if isinstance(query, Query) else query
        if not node.is_query:
            raise Unsupported("only a query can be inferred")
        return self._enter(node, captured, None, [argument])

    def _answer(self, query: Value, argument: Value) -> Value:
        if type(query) is Column:
            return self._by_cases(query, lambda each: self._answer(each, argument))
        query = Composite(*query.closure) if type(query) is Query else query
        return self.answer_of(Composite(None, (query, argument)), self.run_query)

    def _posterior(self, query: Value, *rest: Value) -> Value:
        argument, *options = (None, *rest) if not rest or type(rest[0]) is Keyword else rest
        if options not in _EXACT_OPTIONS:
            raise Unsupported("this posterior is to be sampled")
        return self._answer(query, argument)

    def _nth(self, items: Value, place: Value, *default: Value) -> Value:
        is_listed = type(items) is Composite and items.maker in (make_vector, _make_sequence)
        if is_listed and type(place) is int and 0 <= place < len(items.parts):
            return items.parts[place]
        return self.apply(nth, (items, place, *default))

    def _log_density(self, distribution: Value, value: Value) -> Value:
        return self.score(distribution, value, primitives.log_density)

    def _log_evidence(self, answer: Value) -> Value:
        return self.apply(attrgetter("log_evidence"), [answer])

    def _probability(self, answer: Value, value: Value) -> Value:
        return self.apply(_probability_in, (answer, value))

    def _predict(self, label: Value, value: Value) -> None:
        self.events += 1
        self._gather(1, Composite(make_vector, (label, value)))

    def _remember(self, key: Value, events: Value, value: Value) -> Value:
        if events != self.events:
            raise Unsupported("lanes cannot remember a choice")
        return value


def _probability_in(answer: Value, value: Value) -> Value:
    if type(answer) is not ResultTable:
        return answer.probability(value, None)
    if not callable(value) or isinstance(value, Keyword | Collection):
        return exp(answer.log_density(value))
    return sum((exp(answer.log_density(x)) for x in answer.support() if truthy(value(x))), 0.0)


def _has_code(value: Value) -> bool:
    if type(value) is not Composite:
        return isinstance(value, NestedQuery)
    return value.maker not in (make_vector, _make_sequence) or any(map(_has_code, value.parts))


def _has_items(*items: Value) -> bool:
    return all(each is not MISSING for each in items)


def _item_at(place: int, items: tuple[Value, ...]) -> Value:
    return items[place] if place < len(items) else MISSING
