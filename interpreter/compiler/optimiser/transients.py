"""A loop that cannot pause changes a collection in place, if it never looks at an older version.

The collection is part of the loop's state, and becomes a value again when the loop ends. In
between it may only be changed, read and passed to the next pass.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ....stdlib.core import collections, control
from ....stdlib.values import MISSING, Map, Set, Vector
from ...runtime.transients import CHANGES, READS, VIEWERS, called, finished, transient_of, view
from ...syntax import core_tree
from ...syntax.core_tree import Binding, Call, Const, Expression, If, Let, Local, Loop, Recur
from ..analysis.type_inference import kind_of
from .tree_rewriting import (
    Pauses,
    calling,
    is_simple,
    mapped,
    named,
    primitive_called,
    tails,
    with_children,
)

_DEFAULTS = {collections.nth: Const(MISSING)}
_OTHERS = {*VIEWERS, control.unreduced}


def with_transients(node: Expression, pauses: Pauses) -> Expression:
    if isinstance(node, Loop) and not pauses(node.body) and not pauses(node.done):
        loop = node
        for place, (_, start) in enumerate(node.state):
            if not kind_of(start) and not (isinstance(start, Const) and not _is_plain(start)):
                with suppress(_SharedError):
                    loop = _TransientRewriter(loop).rewrite_loop(place)
        node = loop
    return mapped(lambda child: with_transients(child, pauses), node)


def _is_plain(node: Expression) -> bool:
    value = node.value if isinstance(node, Const) else None
    return type(value) in (Vector, Map, Set) and not hasattr(value, "meta")


def _called(node: Call) -> Expression:
    """A call of the transient itself, as in `(seen x)`."""
    steps: list[Binding] = []
    transient, *arguments = (named(part, steps) for part in node.children())
    plain = replace(node, callee=calling(view, node, transient), arguments=tuple(arguments))
    if len(arguments) != 1 or node.spread:
        return core_tree.let(steps, plain)
    found = named(calling(called, node, transient, *arguments), steps)
    return core_tree.let(
        steps, If(calling(control.is_missing, node, found), plain, found, node.position)
    )


class _SharedError(Exception):
    """Something else may see the collection."""


Visited = tuple[Expression, bool]
"""A node rewritten, and whether its value may be the transient."""


class _TransientRewriter:
    """Follows one collection through a loop, in the order of evaluation."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.names: set[Local] = set()
        """The variables that may hold the transient."""
        self.current: set[Local] = set()
        """The holders that were bound since the transient's last change."""
        self.changes = 0
        self.place: int | None = None
        """The transient's place among the nearest loop's variables."""

    def rewrite_loop(self, place: int) -> Loop:
        parts = [*self.loop.children()]
        (body, _), (done, _) = self.passes(self.loop, place, outermost=True)
        if not self.changes:
            raise _SharedError
        if _is_plain(parts[place]):
            parts[place] = calling(transient_of, self.loop, parts[place])
        return with_children(self.loop, [*parts[:-2], body, done])  # type: ignore[return-value]

    def passes(self, loop: Loop, place: int, *, outermost: bool) -> list[Visited]:
        """The body and the end of a loop that has the transient in its state."""
        outer, self.place, visited = self.place, place, []
        self.names.add(local := loop.state[place][0])
        for part in loop.body, loop.done:
            self.current = {local}
            visited.append(self.visit(part, leaving=outermost))
        self.place, self.current = outer, set()
        return visited

    def visit(self, node: Expression, *, leaving: bool = False) -> Visited:
        """With `leaving`, any value of the node is that of the whole loop."""
        if self.names.isdisjoint(node.free):
            return node, False
        if leaving and not any(isinstance(last, Recur) for last in tails(node)):
            return self.left(node), False
        match node:
            case Local() if node in self.current:
                return node, True
            case Let(bindings, body):
                steps = [(local, self.bound(local, value)) for local, value in bindings]
                body, held = self.visit(body, leaving=leaving)
                return Let(tuple(steps), body), held
            case If(test, then, otherwise, position):
                test, before = self.visit(test)[0], set(self.current)
                then, first = self.visit(then, leaving=leaving)
                after, self.current = self.current, before
                otherwise, second = self.visit(otherwise, leaving=leaving)
                self.current &= after
                return If(test, then, otherwise, position), first or second
            case Recur(arguments):
                steps, arguments, _ = self.operands(arguments, self.place)
                return core_tree.let(steps, Recur(arguments)), False
            case Call():
                return self.call(node)
            case Loop():
                return self.inner(node)
            case Local() | core_tree.Fn() | core_tree.Try() | core_tree.Collect(eager=False):
                raise _SharedError
        return with_children(node, self.operands(node.children(), None)[1]), False

    def left(self, node: Expression) -> Expression:
        """Code after the last change, with each variable bound anew to a persistent value."""
        names = core_tree.in_order(self.names & node.free)
        if not self.current.issuperset(names):
            raise _SharedError
        return Let(tuple((name, calling(finished, self.loop, name)) for name in names), node)

    def bound(self, local: Local | None, value: Expression) -> Expression:
        value, held = self.visit(value)
        if local and held:
            self.names.add(local)
            self.current.add(local)
        return value

    def operands(
        self, nodes: Sequence[Expression], place: int | None
    ) -> tuple[list[Binding], tuple[Expression, ...], bool]:
        """Steps to take first, the operands, and whether that at `place` is the transient."""
        steps: list[Binding] = []
        nodes, held, changes = [*nodes], False, 0
        if place is not None and self.must_wait(nodes[place], nodes[place + 1 :]):
            nodes = [each if at == place else named(each, steps) for at, each in enumerate(nodes)]
            values = self.operands([value for _, value in steps], None)[1]
            steps = [(local, value) for (local, _), value in zip(steps, values, strict=True)]
        for at, each in enumerate(nodes):
            nodes[at], holds = self.visit(each)
            if holds and at == place:
                held, changes = True, self.changes
            elif holds or (held and changes != self.changes):
                raise _SharedError
        return steps, tuple(nodes), held

    def must_wait(self, change: Expression, later: Sequence[Expression]) -> bool:
        """In `(recur (pop v) (peek v))`, the change is put off until the old version is read."""
        is_read = any(not self.names.isdisjoint(each.free) for each in later)
        return is_read and not isinstance(change, Local) and all(map(is_simple, (change, *later)))

    def call(self, node: Call) -> Visited:
        function, arguments = primitive_called(node), node.arguments
        if function in _DEFAULTS and len(arguments) == 2:
            arguments = *arguments, _DEFAULTS[function]
        usage = function, len(arguments)
        if usage not in CHANGES and usage not in READS and function not in _OTHERS:
            steps, parts, held = self.operands(node.children(), 0)
            node = replace(node, callee=parts[0], arguments=parts[1:])
            return core_tree.let(steps, _called(node) if held else node), False
        steps, arguments, held = self.operands(arguments, 0 if arguments else None)
        if not held:
            arguments = arguments[: len(node.arguments)]
        elif function in VIEWERS:
            arguments = calling(view, node, arguments[0]), *arguments[1:]
        elif usage in CHANGES:
            function, self.current, self.changes = CHANGES[usage], set(), self.changes + 1
        else:
            function = READS.get(usage, function)
        held = held and (usage in CHANGES or function is control.unreduced)
        return core_tree.let(steps, calling(function, node, *arguments)), held

    def inner(self, loop: Loop) -> Visited:
        """A loop within the loop either takes the transient over, or only reads it."""
        starts = loop.children()[:-2]
        place = next((at for at, start in enumerate(starts) if start in self.names), None)
        steps, starts, _ = self.operands(starts, place)
        if place is not None and place < len(loop.state):
            (body, first), (done, second) = self.passes(loop, place, outermost=False)
            return core_tree.let(steps, with_children(loop, (*starts, body, done))), first or second
        parts = [
            calling(view, loop, each) if at == place else each for at, each in enumerate(starts)
        ]
        outer, self.place, changes = self.place, None, self.changes
        rest = self.operands((loop.body, loop.done), None)[1]
        if changes != self.changes:
            raise _SharedError
        self.place = outer
        return core_tree.let(steps, with_children(loop, (*parts, *rest))), False
