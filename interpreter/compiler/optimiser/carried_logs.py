"""Loops that carry the logs of a probability and of its complement beside the probability.

Each log is NaN while the float itself will do, so a pass away from 0 and 1 costs a few comparisons.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ....stdlib import numeric
from ....stdlib.core import collections, numbers
from ....stdlib.core.predicates import is_float
from ....stdlib.distributions.logit_families import EDGE, is_between
from ....stdlib.numeric import INF, NAN
from ...runtime.functions import source_of
from ...syntax.core_tree import (
    NIL,
    Binding,
    Call,
    Collect,
    Const,
    Expression,
    Fn,
    If,
    Local,
    Loop,
    Recur,
)
from ..analysis.effects import Effects
from .inlining import simplify
from .tree_rewriting import calling, flat_let, mapped, named, primitive_called, tails, with_tails

Logs = dict[Expression, Sequence[Expression]]
"""For some variables, those that hold the two logs."""
Operands = Callable[[Expression], Sequence[Expression]]
"""The operands of a formula's operation whose logs its own log is made from."""

_SUMS = (numbers.add, numbers.subtract, numbers.inc, numbers.dec, numbers.minimum, numbers.maximum)


class LogCarrier:
    """Finds the loops that some probabilities come from, and gives them logs to carry."""

    def __init__(
        self, nodes: Sequence[Expression], resolved: Callable[[Expression], Expression]
    ) -> None:
        self.resolved = resolved
        self.loops = {
            local: (node, place)
            for node in nodes
            if isinstance(node, Loop)
            for place, (local, _) in enumerate(node.state)
        }
        self.wanted: set[Expression] = set()
        """Loop variables, and the loops and branches whose values come with their logs."""
        self.recursions: dict[Expression, Expression] = {}
        self.logs: Logs = {}

    def follow(self, probability: Expression, operands: Operands) -> None:
        """Want the loops behind a probability, unless they only add up."""
        pending, wanted, scales = [(probability, False)], set[Expression](), False
        seen = set()
        while pending:
            given, in_step = pending.pop()
            if (node := self.resolved(given), in_step) in seen:
                continue
            seen.add((node, in_step))
            if node in self.loops:
                loop, place = self.loops[node]
                steps = (end.arguments[place] for end in tails(loop.body) if isinstance(end, Recur))
                pending += (loop.state[place][1], False), *((step, True) for step in steps)
                wanted.add(node)
            elif isinstance(node, Loop | If):
                pending += ((end, in_step) for end in _ends(node))
                if any(isinstance(part, Loop) for end in tails(node) for part in end.walk()):
                    wanted.add(node)
            elif isinstance(node, Call):
                if found := self.recursions.get(node) or _product_loop(node):
                    self.recursions[node] = found
                pending += ((each, in_step) for each in operands(node))
                scales |= in_step and primitive_called(node) not in (None, *_SUMS)
        self.wanted |= wanted if scales else set()

    def with_loops_for_recursions(self, node: Expression) -> Expression:
        made = mapped(self.with_loops_for_recursions, node)
        if isinstance(loop := self.recursions.get(node), Loop) and isinstance(made, Call):
            starts = zip(loop.state, (*made.arguments, Const(1)), strict=True)
            return replace(loop, state=tuple((local, start) for (local, _), start in starts))
        return made

    def rewritten(self, node: Expression) -> Expression:
        made = mapped(self.rewritten, node)
        if node not in self.wanted or isinstance(node, Local):
            return self._with_state_logs(made) if isinstance(made, Loop) else made
        like = Call(NIL, (), node.position)  # type: ignore[attr-defined]
        steps: list[Binding] = []
        made = self._with_state_logs(made) if isinstance(made, Loop) else made
        packed = named(_packed(made, like), steps)
        value, *logs = (
            named(calling(collections.nth, like, packed, Const(place)), steps) for place in range(3)
        )
        self.logs[value] = logs
        return flat_let(steps, value)

    def _with_state_logs(self, loop: Loop) -> Expression:
        places = [at for at, (local, _) in enumerate(loop.state) if local in self.wanted]
        if not places:
            return loop

        def with_logs(values: Sequence[Expression], steps: list[Binding]) -> list[Expression]:
            values = [named(each, steps) for each in values]
            return [*values, *(log for at in places for log in _logs_of(values[at], loop))]

        def recurring(end: Expression) -> Expression:
            if not isinstance(end, Recur):
                return end
            steps: list[Binding] = []
            arguments = with_logs(end.arguments, steps)
            return flat_let(steps, Recur(tuple(arguments)))

        variables = [local for local, _ in loop.state]
        for at in places:
            self.logs[variables[at]] = logs = Local("log"), Local("log-complement")
            variables += logs
        before: list[Binding] = []
        starts = with_logs([start for _, start in loop.state], before)
        state = tuple(zip(variables, starts, strict=True))
        return flat_let(before, replace(loop, state=state, body=with_tails(loop.body, recurring)))


def _ends(node: Expression) -> Iterator[Expression]:
    """The nodes whose value may be that of a loop or a branch."""
    for end in tails(node):
        if isinstance(end, Loop):
            yield from (*_ends(end.body), *_ends(end.done))
        elif not isinstance(end, Recur):
            yield end


def _logs_of(value: Expression, like: Call | Loop) -> list[Expression]:
    def between(low: float, high: float) -> Expression:
        return calling(is_between, like, Const(low), value, Const(high))

    here, unknown = like.position, Const(NAN)
    complement = calling(numbers.subtract, like, Const(1.0), value)
    logs = (
        If(between(EDGE, INF), unknown, calling(numeric.log, like, value), here),
        If(between(1 - EDGE, 1 + EDGE), calling(numeric.log, like, complement), unknown, here),
    )
    return [If(calling(is_float, like, value), log, unknown, here) for log in logs]


def _packed(node: Expression, like: Call) -> Expression:
    """Code for a vector of a node's value and its two logs."""

    def pack(end: Expression) -> Expression:
        if isinstance(end, Recur):
            return end
        if isinstance(end, Loop):
            return replace(end, body=_packed(end.body, like), done=_packed(end.done, like))
        steps: list[Binding] = []
        value = named(end, steps)
        return flat_let(steps, calling(collections.vector, like, value, *_logs_of(value, like)))

    return with_tails(node, pack)


def _product_loop(call: Call) -> Loop | None:
    """A loop that does what a pure function does, if that multiplies by its own recursive call.

    Its state is the parameters and then the product so far, each yet to be given its start.
    """
    function = call.callee.value if isinstance(call.callee, Const) else None
    closure = source_of(function)
    if not closure or closure.captured or call.spread or len(closure.node.clauses) != 1:
        return None
    if Effects().of_calling(call.callee).effect:
        return None
    tree = simplify(closure.node, snapshot=True)
    assert isinstance(tree, Fn)
    (clause,), product = tree.clauses, Local("product")
    if clause.rest or len(clause.parameters) != len(call.arguments):
        return None

    def is_itself(node: Expression) -> bool:
        return node is tree.itself or (isinstance(node, Const) and node.value is function)

    def times(so_far: Expression, end: Expression) -> Expression:
        parts = end.children()[1:]
        if isinstance(end, Call) and is_itself(end.callee) and not end.spread:
            return Recur((*parts, so_far)) if len(parts) == len(call.arguments) else end
        if isinstance(end, Call) and primitive_called(end) is numbers.multiply and len(parts) == 2:
            for inner, factor in (parts, parts[::-1]):
                if any(map(is_itself, inner.walk())):
                    steps: list[Binding] = []
                    further = named(calling(numbers.multiply, end, so_far, factor), steps)
                    return flat_let(steps, with_tails(inner, partial(times, further)))
        return calling(numbers.multiply, call, so_far, end)

    body = with_tails(clause.body, partial(times, product))
    if not any(isinstance(end, Recur) for end in tails(body)) or any(
        is_itself(node) or isinstance(node, Fn | Collect) for node in body.walk()
    ):
        return None
    state = tuple((local, NIL) for local in (*clause.parameters, product))
    return Loop(state, (), body, NIL, call.position, call.within)
