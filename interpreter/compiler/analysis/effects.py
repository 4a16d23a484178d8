"""What code may do when it runs, against the current definitions.

A function's summary is its own effects and the variables that it calls. The caller adds the
effects of what it passes for those, so `(map inc xs)` is pure and `(map sample xs)` is not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ....stdlib.registry import DeclaresEffect, Effect, primitive_of
from ....stdlib.run_state import current_run
from ....stdlib.values import Collection, Keyword, Value
from ...runtime.functions import node_of, source_of
from ...syntax import core_tree
from ...syntax.core_tree import Clause, Expression, Fn, Local
from ...syntax.vars import Var, code_cache
from .type_inference import alternatives

EAGER = Effect.SAMPLE | Effect.OBSERVE | Effect.MEMORY | Effect.EFFECTFUL | Effect.UNKNOWN
"""During inference, a sequence is not lazy if making its items may do any of these."""


class EffectSummary(NamedTuple):
    effect: Effect = Effect.PURE
    called: frozenset[Local] = frozenset()


NOTHING, UNKNOWN = EffectSummary(), EffectSummary(Effect.UNKNOWN)
_OWN = {
    core_tree.Sample: EffectSummary(Effect.SAMPLE),
    core_tree.Observe: EffectSummary(Effect.OBSERVE),
    core_tree.Factor: EffectSummary(Effect.OBSERVE),
}


def join(summaries: Iterable[EffectSummary]) -> EffectSummary:
    total = NOTHING
    for each in summaries:
        if total is NOTHING:
            total = each
        elif each is not NOTHING and each is not total:
            total = EffectSummary(total.effect | each.effect, total.called | each.called)
    return total


Arguments = tuple[Expression, ...] | None
"""A call's arguments, where they are known."""


class Effects:
    def __init__(self) -> None:
        self._nodes: dict[Expression, EffectSummary] = {}
        self._guesses: dict[Clause, EffectSummary] = {}
        self._open: dict[Clause, bool] = {}
        self._values: set[int] = set()
        self._stale = False

    def of(self, node: Expression) -> EffectSummary:
        """The summary of evaluating a node."""
        return self._fixed_point(lambda: self._of(node))

    def of_calling(self, callee: Expression, arguments: Arguments = None) -> EffectSummary:
        return self._fixed_point(lambda: self._calling(callee, arguments))

    def _fixed_point(self, compute: Callable[[], EffectSummary]) -> EffectSummary:
        """Recursive functions start from a guess of nothing, and go round until it holds."""
        summary = compute()
        while self._stale:
            self._stale = False
            self._nodes.clear()
            summary = compute()
        return summary

    def _of(self, node: Expression) -> EffectSummary:
        if isinstance(node, core_tree.Const | Local | core_tree.Global | Fn):
            return NOTHING
        if node not in self._nodes:
            summary = join([_OWN.get(type(node), NOTHING), *map(self._of, node.children())])
            if isinstance(node, core_tree.Call):
                arguments = None if node.spread else node.arguments
                summary = join((summary, self._calling(node.callee, arguments)))
            if isinstance(node, core_tree.Try) and summary is not NOTHING:
                summary = (
                    join((summary, EffectSummary(Effect.MEMORY))) if _pauses(summary) else summary
                )
            if summary.called and not summary.called.isdisjoint(node.binds()):
                called = summary.called.difference(node.binds())
                summary = EffectSummary(summary.effect | Effect.UNKNOWN, called)
            self._nodes[node] = summary
        return self._nodes[node]

    def _calling(self, callee: Expression, arguments: Arguments) -> EffectSummary:
        match callee:
            case core_tree.Const(value):
                return self._calling_value(value, arguments)
            case core_tree.Global(var) if var.bound and not var.dynamic:
                return self._calling_value(var.value, arguments)
            case Local(definition=None):
                return EffectSummary(called=frozenset({callee}))
            case Local(definition=Expression() as definition):
                return self._calling(definition, arguments)
            case core_tree.If():
                return join(self._calling(each, arguments) for each in alternatives(callee))
            case Fn():
                return self._calling_fn(callee, arguments, {})
        return UNKNOWN

    def _calling_value(self, value: Value, arguments: Arguments) -> EffectSummary:
        if primitive := primitive_of(value):
            callbacks = [
                UNKNOWN if arguments is None else self._calling(arguments[index], None)
                for index in primitive.calls
                if arguments is None or index < len(arguments)
            ]
            return join(
                [EffectSummary(primitive.effect) if primitive.effect else NOTHING, *callbacks]
            )
        if closure := source_of(value):
            captured = dict(zip(closure.node.captures, closure.captured, strict=True))
            return self._calling_fn(closure.node, arguments, captured)
        if not callable(value) or isinstance(value, Keyword | Collection):
            return NOTHING
        effect = value.effect if isinstance(value, DeclaresEffect) else Effect.UNKNOWN
        return EffectSummary(effect) if effect else NOTHING

    def _calling_fn(
        self, node: Fn, arguments: Arguments, captured: Mapping[Local, Value]
    ) -> EffectSummary:
        chosen = node.clauses if arguments is None else (node.clause_for(len(arguments)),)
        parts = []
        for clause in filter(None, chosen):
            summary = self._clause(clause)
            parts.append(EffectSummary(summary.effect) if summary.effect else NOTHING)
            given = dict(zip(clause.parameters, arguments or (), strict=False))
            for local in summary.called:
                if local in given:
                    parts.append(self._calling(given[local], None))
                elif local in captured:
                    parts.append(self._calling_captured(captured[local]))
                else:
                    outside = local in node.free and not captured
                    parts.append(EffectSummary(called=frozenset({local})) if outside else UNKNOWN)
        return join(parts)

    def _calling_captured(self, value: Value) -> EffectSummary:
        # Closures built at run time can share parts or chain without bound.
        if len(self._values) > 12:
            return UNKNOWN
        self._values.add(id(value))
        summary = self._calling_value(value, None)
        self._values.discard(id(value))
        return summary

    def _clause(self, clause: Clause) -> EffectSummary:
        guess = self._guesses.get(clause, NOTHING)
        if clause in self._open:
            self._open[clause] = True
            return guess
        self._open[clause] = False
        summary = self._guesses[clause] = join((guess, self._of(clause.body)))
        if self._open.pop(clause) and summary != guess:
            self._stale = True
        return summary


def known_function(callee: Expression) -> Fn | None:
    """The function of the language that a callee is sure to be."""
    if isinstance(callee, core_tree.Const):
        return node_of(callee.value)
    function = callee.definition if isinstance(callee, Local) else callee
    return function if isinstance(function, Fn) and not function.is_query else None


def _pauses(summary: EffectSummary) -> bool:
    """A `try` around code that may pause keeps its handler in the run's memory."""
    return bool(
        summary.called or summary.effect & (Effect.SAMPLE | Effect.OBSERVE | Effect.UNKNOWN)
    )


@code_cache
def _summary(body: Expression, redefinitions: int) -> tuple[bool, frozenset[Local]]:
    summary = Effects().of(body)
    return bool(summary.effect & EAGER), summary.called


def must_be_eager(body: Expression, names: tuple[Local, ...], values: tuple[Value, ...]) -> bool:
    """Whether code that makes a sequence's items, given its variables' values, has to run now."""
    if not current_run().inferring:
        return False
    eager, called = _summary(body, Var.redefinitions)
    if eager or not called:
        return eager
    given = dict(zip(names, values, strict=True))
    return any(local not in given or must_call_eagerly(given[local]) for local in called)


def must_call_eagerly(function: Value) -> bool:
    if not current_run().inferring:
        return False
    closure = source_of(function)
    if closure is None:
        return bool(Effects().of_calling(core_tree.Const(function)).effect & EAGER)
    node, captured = closure
    return any(must_be_eager(clause.body, node.captures, captured) for clause in node.clauses)
