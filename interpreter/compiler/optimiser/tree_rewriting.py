"""What the passes that make sequences and collections cheaper have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import is_

from ....stdlib.registry import primitive_of
from ....stdlib.values import Value
from ...runtime.transients import IN_PLACE
from ...syntax import core_tree
from ...syntax.core_tree import Binding, Call, Const, Expression, Local

Rule = Callable[[Expression], Expression]
Pauses = Callable[[Expression], bool]
"""Whether a run may pause in a node, and so go through the rest of it many times."""


def with_children(node: Expression, parts: Sequence[Expression]) -> Expression:
    """A node like this one with other children. A function's are left to when it is compiled."""
    if all(map(is_, node.children(), parts)):
        return node
    match node:
        case core_tree.If():
            return core_tree.If(parts[0], parts[1], parts[2], node.position)
        case core_tree.Let(bindings):
            return flat_let(_rebound(bindings, parts), parts[-1])
        case Call():
            return replace(node, callee=parts[0], arguments=tuple(parts[1:]))
        case core_tree.Loop(state, sources):
            state, sources = _rebound(state, parts), _rebound(sources, parts[len(state) :])
            return replace(node, state=state, sources=sources, body=parts[-2], done=parts[-1])
        case core_tree.Recur():
            return core_tree.Recur(tuple(parts))
        case core_tree.Collect():
            return replace(node, body=parts[0])
        case core_tree.Yield():
            return core_tree.Yield(parts[0])
        case core_tree.Try():
            return core_tree.Try(parts[0], node.error, parts[1])
        case core_tree.Sample() | core_tree.Observe() | core_tree.Factor():
            return type(node)(node.site, *parts, within=node.within)  # type: ignore[arg-type,misc]
    raise TypeError(node)


def _rebound(bindings: Sequence[Binding], values: Sequence[Expression]) -> Value:
    return tuple((local, value) for (local, _), value in zip(bindings, values, strict=False))


def mapped(rule: Rule, node: Expression) -> Expression:
    """A node with a rule applied to each child."""
    if isinstance(node, Const | Local | core_tree.Fn):
        return node
    return with_children(node, [rule(child) for child in node.children()])


def tails(node: Expression) -> Iterator[Expression]:
    """The nodes whose value may be this one's."""
    if isinstance(node, core_tree.If):
        yield from tails(node.then)
        yield from tails(node.otherwise)
    elif isinstance(node, core_tree.Let):
        yield from tails(node.body)
    else:
        yield node


def with_tails(node: Expression, rule: Rule) -> Expression:
    if isinstance(node, core_tree.If):
        arms = with_tails(node.then, rule), with_tails(node.otherwise, rule)
        return with_children(node, (node.test, *arms))
    if isinstance(node, core_tree.Let):
        return core_tree.let([*node.bindings], with_tails(node.body, rule))
    return rule(node)


def flat_let(bindings: Sequence[Binding], body: Expression) -> Expression:
    """A `Let` with no other directly inside it, and no step that does nothing."""
    steps: list[Binding] = []
    for local, value in bindings:
        while isinstance(value, core_tree.Let):
            steps += value.bindings
            value = value.body
        if local or not isinstance(value, Const | Local):
            steps.append((local, value))
    return core_tree.let(steps, body)


def bound(local: Local | None, value: Expression, body: Expression) -> Expression:
    return flat_let([(local, value)], body)


def named(value: Expression, steps: list[Binding]) -> Expression:
    """A constant or a variable for a value, which `steps` work out."""
    if isinstance(value, Const | Local):
        return value
    steps.append((local := Local("value", value), value))
    return local


def primitive_called(node: Expression) -> Value:
    """The built-in function that a node calls on a known number of arguments, or None."""
    match node:
        case Call(Const(function), spread=False) if primitive_of(function):
            return function
    return None


def calling(
    function: Value, like: Call | core_tree.Loop | core_tree.Collect, *arguments: Expression
) -> Call:
    """A call whose faults are reported where another node's are."""
    return Call(Const(function), arguments, like.position, within=like.within)


def is_simple(node: Expression) -> bool:
    """Whether it does nothing but call pure primitives on values."""
    if isinstance(node, Call):
        primitive = primitive_of(primitive_called(node))
        if not primitive or primitive.effect or primitive.calls or primitive.value in IN_PLACE:
            return False
    simple = isinstance(node, Call | Const | Local | core_tree.If | core_tree.Let)
    return simple and all(map(is_simple, node.children()))


def yields(node: Expression) -> int:
    """How many places in a node add an item to the sequence around it."""
    if isinstance(node, core_tree.Collect | core_tree.Fn):
        return 0
    return isinstance(node, core_tree.Yield) + sum(map(yields, node.children()))
