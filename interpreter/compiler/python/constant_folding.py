"""Working out parts of a Python expression ahead of time.

CPython is about twice as quick on two floats as on a float and an integer, so expressions carry
marks that say what they hold, and an integer constant beside a float becomes one.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from enum import IntEnum
from types import ModuleType

from ....stdlib.values import MISSING, Value, Vector

_FROZEN = (ModuleType, Vector)
"""Constants whose attributes are constants too."""
_OPERATORS: dict[type, Callable[..., Value]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
}  # fmt: skip
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div)
_ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_EXACT_FLOATS = 1 << 53

Constant = Callable[[Value], ast.expr]
"""Makes the expression for a value."""


class Holds(IntEnum):
    ANYTHING = 0
    LIKELY_FLOAT = 1
    """Only a guess, which changes no result."""
    NUMBER = 2
    FLOAT = 3


def known(expression: ast.expr) -> Value:
    """An expression's value, if it is a constant, else MISSING."""
    if type(expression) is ast.Constant:
        return expression.value
    return getattr(expression, "known", MISSING)


def is_atom(expression: ast.expr) -> bool:
    return type(expression) is ast.Name or type(expression) is ast.Constant


def holds(expression: ast.expr) -> Holds:
    if type(expression) is ast.Constant:
        return holds_of(expression.value)
    return getattr(expression, "holds", Holds.ANYTHING)


def holds_of(value: Value) -> Holds:
    kind = type(value)
    return Holds.FLOAT if kind is float else Holds.NUMBER if kind is int else Holds.ANYTHING


def marked(expression: ast.expr, mark: Holds) -> ast.expr:
    if mark > holds(expression):
        expression.holds = mark  # type: ignore[attr-defined]
    return expression


def as_float(expression: ast.expr) -> ast.expr:
    """An integer constant as the equal float. Anything else stays as it is."""
    value = known(expression)
    exact = type(value) is int and abs(value) <= _EXACT_FLOATS
    return ast.Constant(float(value)) if exact else expression


def fold(node: ast.expr, constant: Constant) -> ast.expr:
    """A quicker expression with the same value. Its parts have been folded already."""
    match node:
        case ast.UnaryOp(ast.UAdd(), operand) if holds(operand) >= Holds.NUMBER:
            return operand
        case ast.UnaryOp(op, operand):
            node = computed(node, _OPERATORS.get(type(op)), constant, operand)
            return marked(node, holds(operand)) if type(op) is ast.USub else node
        case ast.BinOp():
            return _arithmetic(node, constant)
        case ast.Compare(left, [op], [right]):
            if isinstance(op, _ORDERS):
                left, right = _unguarded(left, right)
            floats = {holds(left), holds(right)} & {Holds.FLOAT, Holds.LIKELY_FLOAT}
            if floats and isinstance(op, (*_ORDERS, ast.Eq, ast.NotEq)):
                left, right = as_float(left), as_float(right)
            node = ast.Compare(left, [op], [right])
            return computed(node, _OPERATORS.get(type(op)), constant, left, right)
        case ast.Compare(left, [first, second], [middle, right]) if is_atom(middle):
            halves = ast.Compare(left, [first], [middle]), ast.Compare(middle, [second], [right])
            return _without_constants(ast.And(), [fold(half, constant) for half in halves])
        case ast.BoolOp(op, values):
            return _without_constants(op, values)
        case ast.IfExp(_, then, otherwise):
            return marked(node, min(holds(then), holds(otherwise)))
        case ast.Attribute(value, name) if isinstance(owner := known(value), _FROZEN):
            return constant(getattr(owner, name)) if hasattr(owner, name) else node
        case ast.Call(function, [argument], []) if known(function) is abs:
            return marked(node, holds(argument))
    return node


def computed(
    node: ast.expr, function: Callable[..., Value] | None, constant: Constant, *operands: ast.expr
) -> ast.expr:
    """The node's value, if it is a function of constants that does not fail, else the node."""
    values = [known(operand) for operand in operands]
    if function is None or any(value is MISSING for value in values):
        return node
    try:
        return constant(function(*values))
    except (ArithmeticError, TypeError, ValueError):
        return node


def _arithmetic(node: ast.BinOp, constant: Constant) -> ast.expr:
    left, op, right = node.left, node.op, node.right
    if type(op) is ast.Add:
        left, right = _unguarded(left, right)
    if isinstance(op, _ARITHMETIC) and Holds.FLOAT in (holds(left), holds(right)):
        left, right = as_float(left), as_float(right)
        if holds(left) is Holds.FLOAT and _is_neutral(right, op):
            return left
        if holds(right) is Holds.FLOAT and type(op) is ast.Mult and _is_neutral(left, op):
            return right
        node = ast.BinOp(left, op, right)
        marked(node, Holds.FLOAT)
    else:
        node.right = right
    return computed(node, _OPERATORS.get(type(op)), constant, left, right)


def _is_neutral(operand: ast.expr, op: ast.operator) -> bool:
    """Adding 0.0 is not, since it changes -0.0."""
    neutral = {ast.Mult: "1.0", ast.Div: "1.0", ast.Sub: "0.0"}.get(type(op))
    return type(operand) is ast.Constant and repr(operand.value) == neutral


def _unguarded(left: ast.expr, right: ast.expr) -> tuple[ast.expr, ast.expr]:
    """`+x` refuses a string, as adding it to a number or comparing it with one does anyway."""
    # Arithmetic on unknown values may have made a matrix, which would take a vector.
    least = Holds.FLOAT if type(left) is ast.BinOp else Holds.NUMBER
    match right:
        case ast.UnaryOp(ast.UAdd(), operand) if holds(left) >= least:
            return left, operand
    return left, right


def _is_boolean(node: ast.expr) -> bool:
    return (
        all(map(_is_boolean, node.values))
        if type(node) is ast.BoolOp
        else type(node) is ast.Compare
    )


def _without_constants(op: ast.boolop, values: list[ast.expr]) -> ast.expr:
    kept = []
    for value in values:
        constant = known(value)
        if constant is MISSING or value is values[-1]:
            kept.append(value)
        elif bool(constant) == isinstance(op, ast.Or):
            kept.append(value)
            break
    if len(kept) > 1 and known(kept[-1]) is isinstance(op, ast.And) and _is_boolean(kept[-2]):
        kept.pop()
    return kept[0] if len(kept) == 1 else ast.BoolOp(op, kept)
