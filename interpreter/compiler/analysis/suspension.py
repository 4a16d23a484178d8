"""Which parts of a function the CPS transform must turn into blocks."""

from __future__ import annotations

from ....stdlib.registry import Effect, primitive_of
from ...runtime.functions import node_of
from ...runtime.pauses import Mode
from ...syntax import core_tree
from ...syntax.core_tree import Clause, Const, Expression, Fn, Local, in_order
from .effects import EAGER, Effects, EffectSummary

ProbabilisticForm = core_tree.Sample | core_tree.Observe | core_tree.Factor


class SuspensionAnalysis:
    """Selects the code that may pause in a mode. `unknown` is what an unknown function may do."""

    atomic_operands = False
    """Whether the transform names every operand."""

    def __init__(self, mode: Mode, unknown: Effect) -> None:
        self.mode = mode
        self.unknown = unknown
        self.effects = Effects()
        self.last_observes: set[Expression] = set()
        """Forms after which nothing is drawn, so that resampling there would only add noise."""
        self._suspends: dict[Expression, bool] = {}

    def resolve(self, summary: EffectSummary) -> Effect:
        """A summary's effects, with those of the unknown functions that it calls."""
        if summary.called or summary.effect & Effect.UNKNOWN:
            return summary.effect & ~Effect.UNKNOWN | self.unknown
        return summary.effect

    def needs_cps(self, clause: Clause) -> bool:
        """Whether a clause must run in block form, rather than as ordinary code."""
        if self.mode is Mode.DEEP:
            return not is_leaf(clause.body)
        return bool(self.resolve(self.effects.of(clause.body)) & self.mode.resumable)

    def is_terminator(self, node: Expression) -> bool:
        """Whether a call, sample, observe or factor ends its block, whatever its operands do."""
        match node:
            case core_tree.Call():
                return not _calls_built_in(node) and self._calls_cps_code(node)
            case core_tree.Sample():
                return not self.mode.draws
            case core_tree.Observe() | core_tree.Factor():
                if self.mode is Mode.WEIGHTS:
                    return node not in self.last_observes
                return self.mode in (Mode.OBSERVES, Mode.BOTH)
        return False

    def _calls_cps_code(self, node: core_tree.Call) -> bool:
        if self.mode is Mode.DEEP:
            target = known_function(node.callee)
            return target is None or not all(map(is_leaf, target.children()))
        summary = self.effects.of_calling(node.callee, None if node.spread else node.arguments)
        return bool(self.resolve(summary) & self.mode.resumable)

    def may_suspend(self, node: Expression) -> bool:
        """Whether a node's code may end in another block than it starts in."""
        if isinstance(node, Const | Local | Fn):
            return False
        if node not in self._suspends:
            lazy = isinstance(node, core_tree.Collect) and not self.eagerness(node)
            self._suspends[node] = self.is_terminator(node) or (
                not lazy and any(map(self.may_suspend, node.children()))
            )
        return self._suspends[node]

    def eagerness(self, node: core_tree.Collect) -> bool | tuple[Local, ...]:
        """Whether a sequence is made at once, or the functions whose effects decide at run time."""
        if node.eager or self.mode is Mode.DEEP:
            return node.eager
        summary = self.effects.of(node.body)
        if not self.resolve(summary) & EAGER:
            return False
        if self.resolve(EffectSummary(summary.effect)) & EAGER or not summary.called <= node.free:
            return True
        return in_order(summary.called)

    def find_last_observes(self, body: Expression) -> None:
        """Note the forms at the end of a query's body, before the body is converted."""
        if self.mode in (Mode.WEIGHTS, Mode.BOTH):
            self.last_observes = self._tail_without_draws(body)
            self._suspends.clear()

    def _tail_without_draws(self, node: Expression) -> set[Expression]:
        effects, resolve = self.effects, self.resolve
        tail: set[Expression] = set()
        for step in reversed(node.children() if isinstance(node, core_tree.Let) else [node]):
            if resolve(effects.of(step)) & ~(Effect.OBSERVE | Effect.MEMORY):
                inner = [step] if isinstance(step, core_tree.Let) else []
                arms = [step.then, step.otherwise] if isinstance(step, core_tree.If) else []
                return tail.union(*map(self._tail_without_draws, inner + arms))
            callees = [each.callee for each in step.walk() if isinstance(each, core_tree.Call)]
            if any(resolve(effects.of_calling(each)) & Effect.OBSERVE for each in callees):
                break
            tail.update(step.walk())
        return tail


class CompleteSuspension(SuspensionAnalysis):
    """Selects everything, for a back end that takes no control flow in expressions."""

    atomic_operands = True

    def needs_cps(self, clause: Clause) -> bool:
        return True

    def is_terminator(self, node: Expression) -> bool:
        if isinstance(node, core_tree.Call):
            return not _calls_built_in(node)
        return isinstance(node, ProbabilisticForm)

    def may_suspend(self, node: Expression) -> bool:
        if isinstance(node, core_tree.Collect):
            return bool(self.eagerness(node))
        return not isinstance(node, Const | Local | Fn | core_tree.Global)


def known_function(callee: Expression) -> Fn | None:
    """The function of the language that a callee is sure to be."""
    if isinstance(callee, Const):
        return node_of(callee.value)
    function = callee.definition if isinstance(callee, Local) else callee
    return function if isinstance(function, Fn) and not function.is_query else None


def _calls_built_in(node: core_tree.Call) -> bool:
    return isinstance(node.callee, Const) and node_of(node.callee.value) is None


def is_leaf(node: Expression) -> bool:
    """Whether a node calls nothing but primitives, and so cannot recurse."""
    if isinstance(node, Fn):
        return True
    if isinstance(node, core_tree.Call) and not (
        isinstance(node.callee, Const) and primitive_of(node.callee.value)
    ):
        return False
    return all(map(is_leaf, node.children()))
