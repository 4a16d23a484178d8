"""What can be told about a node's value without running it."""

from __future__ import annotations

from collections.abc import Iterator

from ....stdlib.distributions import Distribution, Scalar
from ....stdlib.registry import primitive_of
from ....stdlib.values import NUMBER_TYPES
from ...syntax import core_tree
from ...syntax.core_tree import Const, Expression

_ANNOTATIONS: dict[str, type] = {"bool": bool, "int": float, "float": float, "Number": float}


def alternatives(node: Expression) -> Iterator[Expression]:
    """The nodes whose value may be this one's. Each comes once, however many branches reach it."""
    pending, seen = [node], set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            match node:
                case core_tree.Local(definition=Expression() as inner) | core_tree.Let(body=inner):
                    pending.append(inner)
                case core_tree.If(_, then, otherwise):
                    pending += otherwise, then
                case _:
                    yield node


def kind_of(node: Expression) -> type | None:
    """`bool` for a boolean, `float` for a number of any type, else None."""
    match node:
        case Const(value):
            return float if type(value) in NUMBER_TYPES else bool if type(value) is bool else None
        case core_tree.Local(definition=Expression() as inner) | core_tree.Let(body=inner):
            return kind_of(inner)
        case core_tree.If():
            kind = next(kinds := map(kind_of, alternatives(node)))
            return kind if kind and all(each is kind for each in kinds) else None
        case core_tree.Call(Const(function)) if primitive_of(function) and not isinstance(
            function, type
        ):
            return _ANNOTATIONS.get(getattr(function, "__annotations__", {}).get("return", ""))
        case core_tree.Sample(distribution=distribution) if scalar := scalar_parts(distribution):
            return bool if scalar[0].kind is bool else float
    return None


def scalar_parts(node: Expression) -> tuple[type[Scalar], tuple[Expression, ...]] | None:
    """The family and parameters of a scalar distribution that is written out in place."""
    match node:
        case Const(Scalar() as distribution):
            return type(distribution), tuple(map(Const, distribution.parameters))
        case core_tree.Call(Const(type() as family), arguments, spread=False):
            if issubclass(family, Scalar) and len(arguments) == len(family.fields):
                return family, arguments
    return None


def is_distribution(node: Expression) -> bool:
    match node:
        case core_tree.Local(definition=Expression() as inner):
            return is_distribution(inner)
        case core_tree.Call(Const(type() as family)):
            return issubclass(family, Distribution)
    return False


def is_stream(node: Expression) -> bool:
    """Inlining would name such an argument, and so keep all that `nth` or `count` walks past."""
    match node:
        case core_tree.Collect():
            return True
        case core_tree.Let(_, body):
            return is_stream(body)
        case core_tree.Call(Const(function)) if primitive_of(function):
            return getattr(function, "__annotations__", {}).get("return") in ("Seq", "Stream")
    return False
