"""A `loop` that steps through a sequence by `first` and `rest` becomes a walk, with no cells.

Its body is specialised twice: for a sequence that has an item, and for one that has run out.
"""

from __future__ import annotations

from dataclasses import replace

from ....stdlib.core import collections, numbers
from ....stdlib.values import truthy
from ...syntax import core_tree
from ...syntax.core_tree import Call, Const, Expression, If, Let, Local, Loop, Recur
from .inlining import Simplifier
from .tree_rewriting import flat_let, mapped, named, primitive_called, tails, with_tails

_LOOKS = {collections.as_sequence, collections.is_empty, collections.first}
_STEPS = {collections.rest, collections.next_items}


def as_walk(loop: Loop) -> Expression | None:
    """The walk that does the same, if the loop starts each pass by looking at a sequence."""
    opening = loop.body
    while isinstance(opening, Let | If) or primitive_called(opening) is numbers.negation:
        opening = opening.children()[isinstance(opening, Call)]
    cursor = opening.children()[-1] if primitive_called(opening) in _LOOKS else opening
    place = next((at for at, (local, _) in enumerate(loop.state) if local is cursor), None)
    if place is None:
        return None
    cursor, start = loop.state[place]
    stepper = _Stepper(cursor, is_cell=cursor is opening)
    if cursor is opening:
        if primitive_called(start) is not collections.as_sequence:
            return None
    elif not _is_only_stepped(cursor, loop.body):
        return None
    body = with_tails(stepper(loop.body), lambda last: stepper.without_step(last, place))
    if not body.free.isdisjoint({*stepper.meanings, stepper.cell, stepper.rest, stepper.next}):
        return None
    folder = Simplifier(snapshot=False)
    folder.budget = 0
    done = folder.node(loop.body, {cursor: core_tree.NIL})
    if any(isinstance(last, Recur) for last in tails(done)):
        return None
    starts: list[core_tree.Binding] = []
    state = [(local, named(value, starts)) for local, value in loop.state]
    sources = ((stepper.item, state.pop(place)[1]),)
    return flat_let(
        starts, replace(loop, state=tuple(state), sources=sources, body=body, done=done)
    )


def _is_only_stepped(cursor: Local, body: Expression) -> bool:
    """Whether it makes no difference which empty collection a variable holds at the end."""
    users = (node for node in body.walk() if cursor in node.children())
    return all(primitive_called(user) in _LOOKS | _STEPS for user in users)


class _Stepper:
    """Rewrites a body for a sequence that has an item. Its other variables stand for meanings."""

    def __init__(self, cursor: Local, *, is_cell: bool) -> None:
        self.item, self.cell, self.rest, self.next = map(Local, ("item", "cell", "rest", "next"))
        self.meanings: dict[Expression, Expression] = {cursor: self.cell}
        self.steps = (self.next,) if is_cell else (self.next, self.rest)

    def __call__(self, node: Expression) -> Expression:
        if node in self.meanings or node.free.isdisjoint(self.meanings):
            return self.meanings.get(node, node)
        if isinstance(node, Let):
            steps = []
            for local, value in node.bindings:
                if (value := self(value)) in (self.cell, self.rest, self.next):
                    self.meanings[local or Local("unused")] = value
                else:
                    steps.append((local, value))
            return flat_let(steps, self(node.body))
        if isinstance(node, If):
            test = self(node.test)
            if test is self.cell or isinstance(test, Const):
                holds = not isinstance(test, Const) or truthy(test.value)
                return self(node.then if holds else node.otherwise)
            return If(test, self(node.then), self(node.otherwise), node.position)
        node = mapped(self, node)
        return self.called(node) if isinstance(node, Call) else node

    def called(self, node: Call) -> Expression:
        if node.arguments[:1] != (self.cell,):
            return node
        match primitive_called(node), node.arguments[1:]:
            case collections.as_sequence, []:
                return self.cell
            case collections.is_empty, []:
                return Const(False)
            case (collections.first, []) | (collections.nth, [Const(0), Const()]):
                return self.item
            case collections.rest, []:
                return self.rest
            case (collections.next_items, []) | (collections.nth_next, [Const(1)]):
                return self.next
        return node

    def without_step(self, last: Expression, place: int) -> Expression:
        """Drop the cursor from a `Recur` that steps by one item. Any other `Recur` is refused."""
        if not isinstance(last, Recur):
            return last
        if last.arguments[place] not in self.steps:
            return self.cell
        return Recur(last.arguments[:place] + last.arguments[place + 1 :])
