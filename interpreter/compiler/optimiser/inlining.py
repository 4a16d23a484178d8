"""Inlining and constant folding.

Inlining `map` or `reduce` and the function given to it leaves a plain loop, and folding builds
each constant distribution once. Every local that is bound gets a fresh copy, so a function may be
inlined many times.
"""

from __future__ import annotations

from collections.abc import Sized
from dataclasses import replace
from io import IOBase

from ....stdlib.core import collections, control
from ....stdlib.errors import LambethError, arity_error
from ....stdlib.registry import Library, Primitive, primitive_of
from ....stdlib.values import Collection, Keyword, Value, is_lazy, iterate, truthy
from ....stdlib.values.interfaces import Stateful
from ...runtime.functions import accepted_counts, source_of
from ...syntax import core_tree
from ...syntax.core_tree import NIL, Binding, Call, Clause, Const, Expression, Fn, Inlined, Local
from ..analysis.branching_recursions import grows_trees
from ..analysis.type_inference import kind_of

SMALL_BODY = 70
LIBRARY_BODY = 250
INLINING_BUDGET = 20_000
SMALL_COLLECTION = 10_000

Renaming = dict[Local, Expression]


def simplify(node: Expression, *, snapshot: bool = False) -> Expression:
    """An equivalent tree. With `snapshot`, the user's definitions are taken as they are now."""
    return Simplifier(snapshot).node(node, {})


def simplify_one_pass(clause: Clause) -> Expression:
    """A clause's simplified body, in which its calls of itself are not inlined."""
    simplifier = Simplifier(snapshot=True)
    simplifier.inlining.append(clause)
    return simplifier.node(clause.body, {})


@Library("clojure.core")("%wrong-arity")
def _wrong_arity(name: str, given: int, accepted: str) -> Value:
    raise arity_error(name, given, accepted)


class Simplifier:
    def __init__(self, snapshot: bool) -> None:
        self.snapshot = snapshot
        self.within: tuple[Inlined, ...] = ()
        self.inlining: list[Clause] = []
        self.budget = INLINING_BUDGET
        self.made: set[Local] = set()
        """Other locals are captured, and what their definitions mention is out of reach."""

    def node(self, node: Expression, names: Renaming) -> Expression:
        match node:
            case Const():
                return node
            case Local():
                return names.get(node, node)
            case core_tree.Global(var):
                fixed = var.bound and not var.dynamic and (self.snapshot or var.builtin)
                return Const(var.value) if fixed else node
            case Call():
                return self.call(
                    node, self.node(node.callee, names), self.all(node.arguments, names)
                )
            case core_tree.If(test, then, otherwise, position):
                test = self.node(test, names)
                if isinstance(test, Const):
                    taken, dead = (then, otherwise) if truthy(test.value) else (otherwise, then)
                    # A definition keeps a dead observe, so that inference can report it.
                    if self.snapshot or not _has_observe(dead):
                        return self.node(taken, names)
                return core_tree.If(
                    test, self.node(then, names), self.node(otherwise, names), position
                )
            case core_tree.Let(bindings, body):
                steps: list[Binding] = []
                for local, value in bindings:
                    self.bind(steps, local, self.node(value, names), names)
                return _let(steps, self.node(body, names))
            case Fn():
                return self.function(node, names)
            case core_tree.Loop():
                return self.loop(node, names)
            case core_tree.Recur(arguments):
                return core_tree.Recur(self.all(arguments, names))
            case core_tree.Yield(value):
                return core_tree.Yield(self.node(value, names))
            case core_tree.Collect(body, position, eager, within):
                return core_tree.Collect(
                    self.node(body, names), position, eager, self.within + within
                )
            case core_tree.Try(body, error, handler):
                return core_tree.Try(
                    self.node(body, names), self.fresh(error, names), self.node(handler, names)
                )
            case core_tree.Sample() | core_tree.Observe() | core_tree.Factor():
                parts: Value = self.all(node.children(), names)
                return type(node)(node.site, *parts, within=self.within + node.within)  # type: ignore[misc]
        raise TypeError(node)

    def all(self, nodes: tuple[Expression, ...], names: Renaming) -> tuple[Expression, ...]:
        return tuple(self.node(node, names) for node in nodes)

    def fresh(self, local: Local, names: Renaming, definition: Expression | None = None) -> Local:
        copy = names[local] = Local(local.name, definition)
        self.made.add(copy)
        return copy

    def bind(
        self, steps: list[Binding], local: Local | None, value: Expression, names: Renaming
    ) -> None:
        if isinstance(value, core_tree.Let):
            steps += value.bindings
            value = value.body
        if local is None:
            steps.append((None, value))
        elif isinstance(value, Const | Local):
            names[local] = value
        else:
            steps.append((self.fresh(local, names, value), value))

    def function(self, node: Fn, names: Renaming) -> Fn:
        outer, self.within = self.within, ()
        itself = node.itself and self.fresh(node.itself, names)
        clauses = tuple(
            Clause(
                tuple(self.fresh(parameter, names) for parameter in clause.parameters),
                clause.rest and self.fresh(clause.rest, names),
                self.node(clause.body, names),
            )
            for clause in node.clauses
        )
        self.within = outer
        recursive = any(itself in clause.body.free for clause in clauses)
        function = replace(node, clauses=clauses, itself=itself if recursive else None)
        if itself:
            itself.definition = function
        return function

    def loop(self, node: core_tree.Loop, names: Renaming) -> Expression:
        values = self.all(node.children()[:-2], names)
        bindings = tuple(
            zip([self.fresh(each, names) for each in node.binds()], values, strict=True)
        )
        state, sources = bindings[: len(node.state)], bindings[len(node.state) :]
        body, done = self.all((node.body, node.done), names)
        return core_tree.Loop(state, sources, body, done, node.position, self.within + node.within)

    def definition(self, node: Expression) -> Expression:
        if isinstance(node, Local) and node in self.made and node.definition is not None:
            return node.definition
        return node

    def call(self, node: Call, callee: Expression, arguments: tuple[Expression, ...]) -> Expression:
        if isinstance(callee, core_tree.Let):
            return _let(list(callee.bindings), self.call(node, callee.body, arguments))
        spread = node.spread
        if spread and (items := self.known_items(arguments[-1])) is not None:
            spread, arguments = False, (*arguments[:-1], *items)
        call = Call(callee, arguments, node.position, spread, self.within + node.within)
        if spread:
            return call
        if isinstance(callee, Const):
            if type(callee.value) is Keyword and len(arguments) in (1, 2):
                lookup = (arguments[0], callee, *arguments[1:])
                call = replace(call, callee=Const(collections.get), arguments=lookup)
                return _primitive_call(call, primitive_of(collections.get))
            if primitive := primitive_of(callee.value):
                return _primitive_call(call, primitive)
            if closure := source_of(callee.value):
                function, captured = closure
                names: Renaming = dict(zip(function.captures, map(Const, captured), strict=True))
                return self.inline(call, function, names)
        known = self.definition(callee)
        return (
            self.inline(call, known, {}) if isinstance(known, Fn) and not known.is_query else call
        )

    def known_items(self, node: Expression) -> tuple[Expression, ...] | None:
        match self.definition(node):
            case Const(None):
                return ()
            case Const(Collection() as items) if isinstance(items, Sized) and len(items) <= 8:
                return tuple(map(Const, iterate(items)))
            case Call(Const(collections.make_list | collections.vector), items, spread=False):
                return items if all(isinstance(item, Const | Local) for item in items) else None
        return None

    def inline(self, call: Call, function: Fn, names: Renaming) -> Expression:
        clause = function.clause_for(len(call.arguments))
        if clause is None:
            counts = function.name, len(call.arguments), accepted_counts(function)
            fault = replace(call, callee=Const(_wrong_arity), arguments=tuple(map(Const, counts)))
            return _let([(None, argument) for argument in call.arguments], fault)
        if (
            function.itself
            or clause in self.inlining
            or not self.is_worth_it(call, function, clause)
        ):
            return call
        self.budget -= clause.body.size
        steps: list[Binding] = []
        extra = [Local("argument") for _ in call.arguments[len(clause.parameters) :]]
        for parameter, argument in zip((*clause.parameters, *extra), call.arguments, strict=True):
            self.bind(steps, parameter, argument, names)
        if clause.rest:
            rest = Call(Const(collections.make_list), tuple(extra), call.position)
            self.bind(steps, clause.rest, self.node(rest, names) if extra else NIL, names)
        outer, self.within = self.within, (*call.within, (function.name, call.position))
        self.inlining.append(clause)
        body = self.node(clause.body, names)
        self.inlining.pop()
        self.within = outer
        return _let(steps, body)

    def is_worth_it(self, call: Call, function: Fn, clause: Clause) -> bool:
        size = clause.body.size
        if size > self.budget or len(self.inlining) > 16:
            return False
        if isinstance(call.callee, Const):
            if function.position.document.library:
                return size <= LIBRARY_BODY
            return size <= SMALL_BODY and not grows_trees(call.callee.value)
        # A function written for `map` or `reduce` has no other use, so inlining copies nothing.
        return size <= SMALL_BODY or call.position.document.library or call.callee is function


def _primitive_call(call: Call, primitive: Primitive | None) -> Expression:
    assert primitive is not None
    arguments = call.arguments
    if primitive.associative and 2 < len(arguments) <= 16:
        left = _primitive_call(replace(call, arguments=arguments[:-1]), primitive)
        return _primitive_call(replace(call, arguments=(left, arguments[-1])), primitive)
    if (
        primitive.value is control.is_reduced
        and [*map(type, arguments)] == [Local]
        and kind_of(arguments[0])
    ):
        return Const(False)
    values = [each.value for each in arguments if isinstance(each, Const)]
    foldable = primitive.cheap and not primitive.effect and not primitive.calls
    if foldable and len(values) == len(arguments) and all(map(_is_small, values)):
        try:
            value = primitive.value(*values)
        except (LambethError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError):
            return call  # It is a fault only if it is reached.
        if not is_lazy(value):
            return Const(value)
    return call


def _is_small(value: Value) -> bool:
    if isinstance(value, Stateful | IOBase):
        return False  # An atom, an array or a writer may have changed by the time of the call.
    return len(value) <= SMALL_COLLECTION if isinstance(value, Sized) else not is_lazy(value)


def _is_idle(node: Expression) -> bool:
    """Whether evaluating it can neither fail nor do anything."""
    if isinstance(node, Call) and isinstance(node.callee, Const) and not node.spread:
        return node.callee.value is collections.make_list and all(map(_is_idle, node.arguments))
    return isinstance(node, Const | Local | Fn)


def _let(steps: list[Binding], body: Expression) -> Expression:
    """A `Let` without the bindings that nothing uses."""
    if isinstance(body, core_tree.Let):
        steps, body = [*steps, *body.bindings], body.body
    used = set(body.free)
    kept: list[Binding] = []
    for local, value in reversed(steps):
        if local in used or not _is_idle(value):
            kept.append((local if local in used else None, value))
            used |= value.free
    kept.reverse()
    if kept and kept[-1][0] is body:
        body = kept.pop()[1]
    elif kept and (test := _boolean_test(kept[-1], body)):
        kept.pop()
        body = test
    return core_tree.let(kept, body)


def _boolean_test(last: Binding, body: Expression) -> Expression | None:
    """`and` and `or` name their first operand, which is needless when it is a boolean."""
    local, value = last
    if not isinstance(body, core_tree.If) or body.test is not local or kind_of(value) is not bool:
        return None
    then = Const(True) if body.then is local else body.then
    otherwise = Const(False) if body.otherwise is local else body.otherwise
    if local in then.free or local in otherwise.free:
        return None
    return core_tree.If(value, then, otherwise, body.position)


def _has_observe(node: Expression) -> bool:
    pending = [node]
    while pending:
        if isinstance(part := pending.pop(), core_tree.Observe):
            return True
        pending += part.children()
    return False
