"""Rules for numbers. Integers and ratios stay exact, as on traces."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise

from ....stdlib.numeric import INF
from ....stdlib.registry import NAMESPACES
from ....stdlib.values import Ratio, Value
from ...graph.from_python import translate
from ...graph.log_probabilities import precise_log, precise_log1p, precise_logit
from ...graph.nodes import FALSE, TRUE, Constant, Node, all_of, apply, constant, real, select
from ...graph.symbolic_values import GuardedUnion, Quotient, Refusal, Unknown, quotient, unknown
from ..branch_merging import EXACT, as_fraction, as_real, merge, wholeness
from ..context import Context
from ..overflow_checks import CONVERTED, exact_real, require_below, whole_result
from ..primitives import CORE, RUNTIME, apply_to_reals, rule

Binary = Callable[[Context, Value, Value], Value]


def number_kind(value: Value) -> type | None:
    """float, int, Ratio, bool, `Unknown` for what may be a float or an int, or None."""
    kind = type(value)
    if kind is Unknown:
        return value.node.kind if value.whole is FALSE else Unknown
    return Ratio if kind is Quotient else kind if kind in (float, int, Ratio, bool) else None


def _real(value: Value) -> Node:
    node = as_real(value)
    if node is None:
        raise Refusal("a number here is too large for a float")
    return node


def _in_full(context: Context, value: Value) -> Node:
    """A number as a float, where an integer must keep all of its digits."""
    return exact_real(context, as_fraction(value)[0]) if number_kind(value) is int else _real(value)


def _apart(value: Value) -> Value:
    """What may be an int or a float, as one of the two."""
    if number_kind(value) is not Unknown:
        return value
    return GuardedUnion(apply("int", value.whole), (unknown(value.node), unknown(value.node, TRUE)))


def _numeric(name: str, work: Callable[..., Value], namespace: str = CORE) -> None:
    """Register a rule that is given only numbers. Anything else is the primitive's own fault."""

    @rule(name, namespace=namespace)
    def staged(context: Context, *arguments: Value) -> Value:
        kinds = [*map(number_kind, arguments)]
        if None not in kinds:
            return work(context, *arguments)
        if float in kinds and name in ("+", "-", "*", "/") and len(arguments) == 2:
            nodes = [node for node in map(as_real, arguments) if node is not None]
            if len(nodes) == 2:
                return work(context, *map(unknown, nodes))
        strays = [each for each, kind in zip(arguments, kinds, strict=True) if kind is None]
        if all(each is None or isinstance(each, str) for each in strays):
            examples = (
                each if kind is None else 1.0 for each, kind in zip(arguments, kinds, strict=True)
            )
            context.run(NAMESPACES[namespace][name].value, *examples)
        return NotImplemented


def _bottom(context: Context, left: Node, right: Node) -> Node:
    product = left * right
    if left is not constant(1) and right is not constant(1) and not product.high <= EXACT:
        raise Refusal("a ratio here may be too large for machine arithmetic")
    return product


def _over_one_denominator(context: Context, left: Value, right: Value) -> tuple[Node, Node, Node]:
    (top, bottom), (other_top, other_bottom) = as_fraction(left), as_fraction(right)
    if bottom is other_bottom:
        return top, other_top, bottom
    scale, other_scale = other_bottom, bottom
    if type(bottom) is Constant and type(other_bottom) is Constant:
        common = math.gcd(bottom.value, other_bottom.value)
        scale, other_scale = (
            constant(other_bottom.value // common),
            constant(bottom.value // common),
        )
    tops = _times(context, top, scale), _times(context, other_top, other_scale)
    return *tops, _bottom(context, bottom, scale)


def _times(context: Context, left: Node, right: Node) -> Node:
    trivial = constant(1) in (left, right)
    return left * right if trivial else whole_result(context, "mul", left, right)


def _split(context: Context, operation: Binary, left: Value, right: Value) -> Value:
    """The operation on an int and on a float, for an operand that may be either."""
    if number_kind(left) is Unknown:
        return context.cases(_apart(left), lambda each: operation(context, each, right))
    return context.cases(_apart(right), lambda each: operation(context, left, each))


def _combine(op: str, context: Context, left: Value, right: Value) -> Value:
    if type(left) is GuardedUnion:
        return context.cases(left, lambda each: _combine(op, context, each, right))
    kinds = number_kind(left), number_kind(right)
    if float in kinds:
        return unknown(apply(op, _real(left), _real(right)))
    if Unknown in kinds and op != "div" and Ratio not in kinds:
        whole = wholeness(left) & wholeness(right)
        operands = _in_full(context, left), _in_full(context, right)
        return unknown(whole_result(context, op, *operands, whole), whole)
    if Unknown in kinds:
        return _split(context, partial(_combine, op), left, right)
    if op in ("add", "sub"):
        top, other_top, bottom = _over_one_denominator(context, left, right)
        return quotient(whole_result(context, op, top, other_top), bottom)
    (top, bottom), (other_top, other_bottom) = as_fraction(left), as_fraction(right)
    if op == "div":
        context.require(~other_top.equals(0), NAMESPACES[CORE]["/"].value, left, right)
        other_top, other_bottom = (
            select(other_top < 0, -other_bottom, other_bottom),
            other_top if other_top.low > 0 else apply("abs", other_top),
        )
    return quotient(_times(context, top, other_top), _bottom(context, bottom, other_bottom))


def add(context: Context, left: Value, right: Value) -> Value:
    return context.call(NAMESPACES[CORE]["+"].value, (left, right))


def _folding(op: str, unit: int) -> Callable[..., Value]:
    def fold(context: Context, *numbers: Value) -> Value:
        operands = numbers if len(numbers) > 1 else (unit, *numbers)
        if op == "sub" and len(numbers) == 1 and number_kind(numbers[0]) in (float, Unknown):
            return unknown(-numbers[0].node, numbers[0].whole)
        return reduce(partial(_combine, op, context), operands)

    return fold


for _name, _op, _unit in ("+", "add", 0), ("-", "sub", 0), ("*", "mul", 1), ("/", "div", 1):
    _numeric(_name, _folding(_op, _unit))
_numeric("inc", lambda context, x: _combine("add", context, x, 1))
_numeric("dec", lambda context, x: _combine("sub", context, x, 1))


def compare(op: str, context: Context, left: Value, right: Value) -> Node:
    kinds = number_kind(left), number_kind(right)
    if float in kinds or Unknown in kinds:
        # Rounding an integer cannot carry it past a small constant.
        if any(type(each) is float and not EXACT <= abs(each) < INF for each in (left, right)):
            return apply(op, _real(left), _real(right))
        return apply(op, _in_full(context, left), _in_full(context, right))
    return apply(op, *_over_one_denominator(context, left, right)[:2])


def _chained(op: str, *, reverse: bool = False) -> Callable[..., Value]:
    def test(context: Context, *numbers: Value) -> Value:
        pairs = pairwise(numbers[::-1] if reverse else numbers)
        return unknown(all_of(compare(op, context, *pair) for pair in pairs))

    return test


for _name, _op in {"<": "lt", "<=": "le", ">": "lt", ">=": "le", "==": "eq"}.items():
    _numeric(_name, _chained(_op, reverse=_name[0] == ">"))
_numeric("zero?", lambda context, x: unknown(compare("eq", context, x, 0)))
_numeric("pos?", lambda context, x: unknown(compare("lt", context, 0, x)))
_numeric("neg?", lambda context, x: unknown(compare("lt", context, x, 0)))


def _extreme(op: str, context: Context, left: Value, right: Value) -> Value:
    if type(left) is GuardedUnion:
        return context.cases(left, lambda each: _extreme(op, context, each, right))
    kinds = {number_kind(left), number_kind(right)}
    if kinds == {int}:
        return unknown(apply(op, as_fraction(left)[0], as_fraction(right)[0]))
    wins = compare("lt", context, *((right, left) if op == "max" else (left, right)))
    if kinds & {Ratio, bool}:
        return merge(wins | ~_real(left).equals(_real(left)), left, right)
    node = apply(op, _in_full(context, left), _in_full(context, right))
    return unknown(node, select(wins, wholeness(left), wholeness(right)) & node.equals(node))


for _name in "min", "max":
    _numeric(_name, lambda context, *xs, op=_name: reduce(partial(_extreme, op, context), xs))


def _absolute(context: Context, x: Value) -> Value:
    if type(x) is Quotient:
        return quotient(apply("abs", x.numerator), x.denominator)
    return unknown(apply("abs", apply("int", x.node) if x.node.kind is bool else x.node), x.whole)


def _real_division(name: str, top: Node, bottom: Node) -> Node:
    """As in Clojure, from the rounded quotient, so (mod 0.5 0.1) is 0.0."""
    size = apply("floor", apply("abs", top / bottom))
    negative = top / bottom < 0.0
    if name == "quot":
        return select(negative, 0.0 - size, size)
    # The select keeps the product and the difference from being fused, and so rounded only once.
    rest = top - select(negative, -(size * bottom), size * bottom)
    if name == "rem":
        return rest
    return select(rest.equals(0.0) | (top > 0.0).equals(bottom > 0.0), rest, rest + bottom)


def _division(name: str, context: Context, left: Value, right: Value) -> Value:
    """mod, rem and quot."""
    kinds = {number_kind(left), number_kind(right)}
    if Unknown in kinds:
        return _split(context, partial(_division, name), left, right)
    context.require(~compare("eq", context, right, 0), NAMESPACES[CORE][name].value, left, right)
    if float in kinds:
        top, bottom = _real(left), _real(right)
        finite = apply("abs", top / bottom) < INF
        context.require(finite, NAMESPACES[CORE][name].value, left, right)
        return unknown(_real_division(name, top, bottom))
    top, bottom, common = _over_one_denominator(context, left, right)
    if name == "mod":
        return quotient(apply("mod", top, bottom), common)
    size, other = (each if each.low >= 0 else apply("abs", each) for each in (top, bottom))
    if name == "rem":
        rest = apply("mod", size, other)
        return quotient(select(top < 0, -rest, rest), common)
    times = apply("floordiv", size, other)
    return unknown(select((top < 0).equals(bottom < 0), times, -times))


def _made_whole(name: str, namespace: str, context: Context, x: Value) -> Value:
    """int, long and round."""
    if number_kind(x) is int:
        return x
    if number_kind(x) is Ratio:
        if name != "round":
            return _division("quot", context, x, 1)
        top, bottom = as_fraction(x)
        rest = apply("mod", top, bottom)
        return unknown(apply("floordiv", top, bottom) + apply("int", rest >= bottom - rest))
    node = _real(x)
    # `int` and `long` make 0 of NaN.
    sound = apply("abs", node) < INF if name == "round" else ~apply("abs", node).equals(INF)
    context.require(sound, NAMESPACES[namespace][name].value, x)
    require_below(context, node, CONVERTED)
    return unknown(apply("int", apply("round_half_up", node) if name == "round" else node))


def _parity(remainder: int, context: Context, x: Value) -> Value:
    return (
        unknown(apply("mod", x.node, 2).equals(remainder))
        if number_kind(x) is int
        else NotImplemented
    )


_numeric("abs", _absolute, RUNTIME)
_numeric("abs", _absolute)
_numeric("even?", partial(_parity, 0))
_numeric("odd?", partial(_parity, 1))
for _name in "mod", "rem", "quot":
    _numeric(_name, partial(_division, _name))
for _name, _space in ("int", CORE), ("long", CORE), ("round", RUNTIME):
    _numeric(_name, partial(_made_whole, _name, _space), _space)


_PRECISE = {"log": precise_log, "log1p": precise_log1p, "logit": precise_logit}
REAL_FUNCTIONS: dict[str, Callable[..., Node]] = {
    name: partial(translate, primitive.value)
    for name, primitive in NAMESPACES[RUNTIME].items()
    if primitive.real
} | _PRECISE
for _name, _function in _PRECISE.items():
    rule(_name, namespace=RUNTIME)(partial(apply_to_reals, _function))
rule("double", "float")(partial(apply_to_reals, real))
