"""A function that calls itself once, and not in tail position, as two loops.

The first loop goes down the calls, and yields for each a function that does the work left after it.
The second applies those functions, last first, to the value of the deepest call.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from ...stdlib.core.sequences import reverse
from ...stdlib.values import Value
from ..compiler.optimiser.tree_rewriting import with_children
from ..graph.symbolic_values import Refusal
from ..syntax import core_tree
from ..syntax.core_tree import Call, Clause, Const, Expression, Fn, If, Let, Local, Loop, Recur
from ..syntax.vars import Var, code_cache
from .context import Context, Exhausted, PathCondition
from .loops import LoopStager
from .plate_search import SHORT, Environment, Evaluate, NeedsPreparation
from .tail_positions import is_self_call, looping

Remainder = Callable[[Expression], Expression]
"""Gives the rest of a function's body, around the value of some part of it."""


@dataclass(eq=False)
class LinearRecursion(Expression):
    """A function's `body`, and the loops that do the same."""

    body: Expression
    descent: Loop
    ascent: Loop


class _NotLinear(Exception):
    pass


class _TooDeep(BaseException):
    pass


class RecursionStager:
    """Stages a recursion call by call, and begins again with loops if the data make it deep."""

    def __init__(
        self, context: Context, evaluate: Evaluate, collect: Callable[[Callable[[], Value]], Value]
    ) -> None:
        self.context, self.evaluate, self.collect = context, evaluate, collect
        self._begun: dict[LinearRecursion, tuple[PathCondition, float]] = {}
        """Where each recursion in progress began, and how many more calls it may make."""

    def body_of(self, function: Fn, clause: Clause) -> Expression:
        """What to evaluate for a call."""
        body = looping(function, clause)
        recursion = _linear_recursion(function, clause, Var.redefinitions)
        if recursion is None or recursion not in self._begun:
            return recursion or body
        path, calls = self._begun[recursion]
        if path is self.context.path:
            if not calls:
                raise _TooDeep(recursion)
            self._begun[recursion] = path, calls - 1
        return body

    def stage(self, recursion: LinearRecursion, environment: Environment) -> Value:
        context = self.context
        undo, steps = context.checkpoint(), context.steps
        try:
            return self._call_by_call(recursion, dict(environment), SHORT)
        except _TooDeep as deep:
            if deep.args[0] is not recursion:
                raise
        undo()
        try:
            return self._by_loops(recursion, dict(environment))
        except Refusal as refusal:
            if isinstance(refusal, Exhausted | NeedsPreparation):
                raise
        undo()
        context.steps = steps
        return self._call_by_call(recursion, environment, inf)

    def _call_by_call(
        self, recursion: LinearRecursion, environment: Environment, calls: float
    ) -> Value:
        self._begun[recursion] = self.context.path, calls
        try:
            return self.evaluate(recursion.body, environment)
        finally:
            del self._begun[recursion]

    def _by_loops(self, recursion: LinearRecursion, environment: Environment) -> Value:
        context, deepest = self.context, []
        frames = self.collect(lambda: deepest.append(self.evaluate(recursion.descent, environment)))
        last_first = context.call(reverse, (frames,))
        return LoopStager(context, self.evaluate, recursion.ascent, {}).stage(deepest, [last_first])


@code_cache
def _linear_recursion(function: Fn, clause: Clause, redefinitions: int) -> LinearRecursion | None:
    calls = {each for each in clause.body.walk() if is_self_call(each, function, clause)}
    plain = looping(function, clause)
    if clause.rest or calls.isdisjoint(plain.walk()):
        return None
    try:
        body = _Descent(function, calls).of(clause.body, lambda value: value)
    except _NotLinear:
        return None
    here, value, frame = function.position, Local("value"), Local("frame")
    state, nil = tuple((each, each) for each in clause.parameters), core_tree.NIL
    ascent = Loop(
        ((value, nil),), ((frame, nil),), Recur((Call(frame, (value,), here),)), value, here
    )
    return LinearRecursion(plain, Loop(state, (), body, nil, here), ascent)


class _Descent:
    def __init__(self, function: Fn, calls: set[Expression]) -> None:
        self.function, self.calls = function, calls

    def _recurs(self, node: Expression) -> bool:
        return not self.calls.isdisjoint(node.walk())

    def of(self, node: Expression, rest: Remainder) -> Expression:
        """The first loop's body, from a part of the function's body on."""
        parts = node.children()
        recurring = [at for at, each in enumerate(parts) if self._recurs(each)]
        if not recurring:
            return self._pass(node, rest) if node in self.calls else rest(node)
        at = recurring[0]
        if isinstance(node, If) and at:
            arms = (self.of(arm, rest) for arm in parts[1:])
            return If(node.test, next(arms), next(arms), node.position)
        if len(recurring) > 1 or node in self.calls:
            raise _NotLinear
        if isinstance(node, Let):
            if at == len(node.bindings):
                return Let(node.bindings, self.of(node.body, rest))
            (local, step), *later = node.bindings[at:]
            inner = self.of(step, lambda value: rest(Let(((local, value), *later), node.body)))
            return Let(node.bindings[:at], inner)
        if not isinstance(node, Call | If | core_tree.Sample | core_tree.Observe):
            raise _NotLinear
        earlier = [each if type(each) in (Const, Local) else Local("part") for each in parts[:at]]
        bindings: list[core_tree.Binding] = [
            (local, part)
            for local, part in zip(earlier, parts, strict=False)
            if isinstance(local, Local) and local is not part
        ]
        inner = self.of(
            parts[at], lambda value: rest(with_children(node, (*earlier, value, *parts[at + 1 :])))
        )
        return Let(tuple(bindings), inner)

    def _pass(self, call: Expression, rest: Remainder) -> Expression:
        value, here = Local("value"), self.function.position
        frame = Fn(self.function.name, (Clause((value,), None, rest(value)),), None, here)
        return Let(((None, core_tree.Yield(frame)),), Recur(call.children()[1:]))
