"""The rules that `apply` tries before it makes a node. All hold for infinities and NaN too."""

from __future__ import annotations

from collections.abc import Callable

from ...stdlib.numeric import INF
from ...stdlib.registry import OPERATIONS
from .nodes import (
    FALSE,
    ONE,
    SIMPLIFIERS,
    TRUE,
    ZERO,
    Constant,
    Node,
    apply,
    constant,
    operands_of,
    real,
    select,
)

Rule = Callable[..., Node | None]


def _rule(*ops: str) -> Callable[[Rule], None]:
    return lambda rule: SIMPLIFIERS.update(dict.fromkeys(ops, rule))


def _is(node: Node, value: float) -> bool:
    return type(node) is Constant and node.value == value


@_rule("mul", "div", "power", "floordiv")
def _drop_unit(op: str, left: Node, right: Node) -> Node | None:
    if _is(right, 1):
        return left
    return right if op == "mul" and _is(left, 1) else None


@_rule("neg", "not")
def _cancel_double_negation(op: str, operand: Node) -> Node | None:
    return inner[0] if (inner := operands_of(op, operand)) else None


@_rule("float")
def _as_float(op: str, number: Node) -> Node | None:
    if number.kind is float:
        return number
    if (arms := operands_of("select", number)) and type(arms[1]) is Constant:
        return select(arms[0], real(arms[1]), real(arms[2]))
    return None


@_rule("int")
def _as_int(op: str, number: Node) -> Node | None:
    (whole,) = operands_of("float", number) or (number,)
    return whole if whole.kind is int else None


@_rule("floor", "round_half_up")
def _floor_of_integer(op: str, number: Node) -> Node | None:
    return number if operands_of("float", number) else None


@_rule("pick")
def _known_pick(op: str, place: Node, *options: Node) -> Node | None:
    if type(place) is Constant or len(set(options)) == 1:
        return options[int(min(max(place.low, 0), len(options) - 1))]
    return None


@_rule("add", "sub")
def _merge_offsets(op: str, left: Node, right: Node) -> Node | None:
    """An int plus constants is always written `add(x, constant)`."""
    if _is(right, 0):
        return left
    if op == "add" and _is(left, 0):
        return right
    if left.kind is not int:
        return None
    if type(left) is Constant and op == "add":
        return right + left
    if type(right) is not Constant:
        return None
    if op == "sub":
        return left + constant(-right.value)
    inner = operands_of("add", left)
    return inner[0] + (inner[1] + right) if inner and type(inner[1]) is Constant else None


@_rule("and", "or")
def _short_circuit(op: str, left: Node, right: Node) -> Node | None:
    decisive = TRUE if op == "or" else FALSE
    for one, other in (left, right), (right, left):
        if one is decisive or other in operands_of("not", one):
            return decisive
        if type(one) is Constant or one is other:
            return other
    return None


@_rule("lt", "le", "eq")
def _decide_comparison(op: str, left: Node, right: Node) -> Node | None:
    if left.kind is float:
        return _compare_as_ints(op, left, right)
    if left is right:
        return constant(op != "lt")
    if left.kind is bool:
        return (left if right is TRUE else ~left) if type(right) is Constant else None
    if left.high < right.low or (op == "le" and left.high <= right.low):
        return constant(op != "eq")
    if left.low > right.high or (op == "lt" and left.low >= right.high):
        return FALSE
    if op == "lt" and type(right) is Constant and left.low == right.value - 1:
        return left.equals(right.value - 1)
    arms = operands_of("select", left)
    if arms and type(arms[1]) is type(arms[2]) is type(right) is Constant:
        return select(arms[0], *(apply(op, arm, right) for arm in arms[1:]))
    inner = operands_of("int", left)
    if op == "eq" and inner and inner[0].kind is bool and type(right) is Constant:
        return inner[0] if right.value else ~inner[0]
    return None


@_rule("seam")
def _decide_seam(op: str, left: Node, right: Node) -> Node | None:
    test = left < right
    return test if type(test) is Constant else None


def _compare_as_ints(op: str, left: Node, right: Node) -> Node | None:
    """Ints that were made floats only to be compared, whose bounds may then settle the test."""
    sides = []
    for side in left, right:
        if (inner := operands_of("float", side)) and inner[0].kind is int:
            sides.append(inner[0])
        elif type(side) is Constant and abs(side.value) == INF:
            sides.append(side)
        elif type(side) is Constant and side.value % 1 == 0 and abs(side.value) <= 2**53:
            sides.append(constant(int(side.value)))
        else:
            return None
    if sides[0].kind is sides[1].kind:
        return apply(op, *sides)
    return constant(
        OPERATIONS[op].scalar(*(each.value if type(each) is Constant else 0 for each in sides))
    )


@_rule("select")
def _simplify_select(op: str, test: Node, then: Node, otherwise: Node) -> Node | None:
    if test is TRUE or then is otherwise:
        return then
    if test is FALSE:
        return otherwise
    if inner := operands_of("not", test):
        return select(inner[0], otherwise, then)
    if type(then) is Constant and then.kind is bool:
        return test | otherwise if then is TRUE else ~test & otherwise
    if type(otherwise) is Constant and then.kind is bool:
        return ~test | then if otherwise is TRUE else test & then
    if (inner := operands_of("select", then)) and inner[0] is test:
        return select(test, inner[1], otherwise)
    if (inner := operands_of("select", otherwise)) and inner[0] is test:
        return select(test, then, inner[2])
    if test in operands_of("int", then):
        return select(test, ONE, otherwise)
    if test in operands_of("int", otherwise):
        return select(test, then, ZERO)
    return apply("int", test) if then is ONE and otherwise is ZERO else None
