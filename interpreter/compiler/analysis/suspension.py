"""Which parts of a function the CPS transform must turn into blocks."""

from __future__ import annotations

from ....stdlib.registry import Effect, primitive_of
from ...runtime.functions import node_of
from ...runtime.pauses import Mode
from ...syntax import core_tree
from ...syntax.core_tree import Clause, Const, Expression, Fn, Local, in_order
from ..optimiser.inlining import simplify
from .alignment import Alignment, with_parameters_marked
from .effects import EAGER, Effects, EffectSummary, known_function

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
        self.alignment: Alignment | None = None
        self._suspends: dict[Expression, bool] = {}

    def body_of(self, node: Fn, clause: Clause) -> Expression:
        """A clause's simplified body, marked with where SMC pauses. The query must come first."""
        if node.is_query and self.mode.aligns:
            self.alignment = Alignment(clause, self.effect_of)
        body = self.alignment and self.alignment.aligned_body(clause)
        if body and node.is_query and self.mode is Mode.PARAMETERS:
            return with_parameters_marked(body, self.effect_of)
        return body or (clause.body if node.is_query else simplify(clause.body, snapshot=True))

    def effect_of(self, node: Expression) -> Effect:
        return self.resolve(self.effects.of(node))

    def is_passed(self, node: core_tree.Observe | core_tree.Factor) -> bool:
        """Whether SMC goes through a form without a pause."""
        return node in self.last_observes or node.site.pauses is False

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
                return not self.mode.draws or bool(node.site.pauses)
            case core_tree.Observe() | core_tree.Factor():
                if self.mode.aligns:
                    return not self.is_passed(node)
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
        if self.mode.aligns or self.mode is Mode.BOTH:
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
