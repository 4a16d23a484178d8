"""One value from the values of several arms: the same shape, with nodes where they differ."""

from __future__ import annotations

import math
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, starmap

import numpy as np

from ...stdlib.values import Char, Cons, Keyword, Map, Ratio, Symbol, Value
from ..graph.nodes import FALSE, TRUE, ZERO, Constant, Node, apply, constant, real, select
from ..graph.rewrite import looked_up, pick
from ..graph.symbolic_values import (
    Function,
    GuardedUnion,
    MaskedMap,
    MaskedSequence,
    Quotient,
    Refusal,
    SymbolicDistribution,
    SymbolicSequence,
    Unknown,
    column,
    is_known,
    map_shape,
    masked_map,
    parts_of,
    quotient,
    unknown,
)

MOST_SHAPES = 64
EXACT = 2**53
"""Floats hold every integer up to this."""

_TOO_MANY = (
    f"a random value here has over {MOST_SHAPES} different shapes; give it the same keys and length"
    " in every run, with 0 or nil for what is absent"
)
_NAMES = frozenset({type(None), str, Keyword, Char, Symbol})


def merge(test: Node, then: Value, otherwise: Value) -> Value:
    if (
        type(test) is not Constant
        and then is not otherwise
        and _is_float(then)
        and _is_float(otherwise)
    ):
        arms = (each.node if type(each) is Unknown else each for each in (then, otherwise))
        return unknown(select(test, *arms))
    return choose(apply("int", test), (otherwise, then))


def _is_float(value: Value) -> bool:
    if type(value) is Unknown:
        return value.node.kind is float and value.whole is FALSE
    return type(value) is float


def choose(place: Node, options: tuple[Value, ...]) -> Value:
    """The option at an int."""
    if type(place) is Constant:
        return options[min(max(place.value, 0), len(options) - 1)]
    if all(each is options[0] for each in options):
        return options[0]
    if len(options) > 2 and is_known(options):
        return _from_table(place, options)
    return by_shape(place, options)


def _from_table(place: Node, options: tuple[Value, ...]) -> Value:
    """Known options, of which there may be a great many."""
    kinds = set(map(type, options))
    if kinds <= {float, int} or kinds == {bool}:
        return _numbers(place, options, kinds)
    if kinds <= _NAMES:
        codes = {name: code for code, name in enumerate(dict.fromkeys(options))}
        if len(codes) == 1:
            return options[0]
        return GuardedUnion(
            looked_up(place, np.array([*map(codes.__getitem__, options)])), tuple(codes)
        )
    present = kinds - {type(None)}
    if present <= {float, int} or present == {bool}:
        stand_in = next(each for each in options if each is not None)
        filled = tuple([stand_in if each is None else each for each in options])
        given = looked_up(place, np.array([each is not None for each in options]))
        return GuardedUnion(apply("int", given), (None, _numbers(place, filled, present)))
    return GuardedUnion(place, options)


def _numbers(place: Node, numbers: tuple[Value, ...], kinds: set[type]) -> Value:
    if int in kinds and any(type(each) is int and abs(each) > EXACT for each in numbers):
        return GuardedUnion(place, numbers)
    node = looked_up(place, np.array(numbers))
    if len(kinds) == 1:
        return unknown(node)
    return unknown(node, looked_up(place, np.array([type(each) is int for each in numbers])))


def _shape(value: Value) -> object:
    """Values of one shape merge part by part."""
    kind = type(value)
    if kind is Unknown:
        return bool if value.node.kind is bool else float
    if kind is float or (kind is int and abs(value) <= EXACT):
        return float
    if kind is Quotient or (kind is Ratio and max(map(abs, value.as_integer_ratio())) <= EXACT):
        return Ratio
    if kind is bool:
        return bool
    if kind in _NAMES:
        return kind, value
    if kind is GuardedUnion:
        return kind, id(value.options)
    if kind is SymbolicSequence:
        return kind, value.form
    if kind is Function:
        return kind, value.node
    if kind is SymbolicDistribution:
        return kind, value.constructor, len(value.arguments)
    if isinstance(value, Map):
        return map_shape(value)
    if kind is MaskedMap:
        return kind, map_shape(value.entries)
    taken = None if kind is Cons else parts_of(value)
    return id(value) if taken is None else (kind, len(taken[0]))


def by_shape(place: Node, options: Sequence[Value]) -> Value:
    """The option at an int, with a `GuardedUnion` only among shapes."""
    codes: dict[object, int] = {}
    members: list[dict[int, Value]] = []
    tags: list[Node] = []
    for at, option in enumerate(options):
        inner: Node = ZERO
        alternatives: tuple[Value, ...] = (option,)
        if type(option) is GuardedUnion and len(option.options) <= MOST_SHAPES:
            if len(set(map(_shape, option.options))) < len(option.options):
                option = by_shape(option.place, option.options)
            inner, alternatives = (
                (option.place, option.options)
                if type(option) is GuardedUnion
                else (ZERO, (option,))
            )
        found = [codes.setdefault(_shape(each), len(codes)) for each in alternatives]
        members += ({} for _ in range(len(codes) - len(members)))
        for code, each in zip(found, alternatives, strict=True):
            members[code][at] = each
        tags.append(pick(inner, [*map(constant, found)]))
    is_many = len(codes) > MOST_SHAPES and not is_known(tuple(options))
    kinds = {type(each) for group in members for each in group.values()}
    if len(codes) > 1 and (is_many or MaskedMap in kinds) and kinds <= {Map, MaskedMap}:
        return _with_optional_keys(place, options)
    if is_many:
        raise Refusal(_TOO_MANY)
    merged = []
    for group in members:
        first = next(iter(group.values()))
        filled = [group.get(at, first) for at in range(len(options))] if len(group) > 1 else [first]
        merged.append(_alike(place, filled))
    tag = pick(place, tags)
    return merged[tag.value] if type(tag) is Constant else GuardedUnion(tag, tuple(merged))


def _with_optional_keys(place: Node, options: Sequence[Value]) -> Value:
    """The map at an int, as one that has the keys of them all."""
    tables = []
    for each in options:
        if type(each) is GuardedUnion:
            each = _with_optional_keys(each.place, each.options)
        if type(each) is not MaskedMap:
            each = MaskedMap(each, Map(dict.fromkeys(each.flat(), True)))
        tables.append((each.entries.flat(), each.present.flat()))
    stand_ins = {key: value for entries, _ in tables for key, value in entries.items()}
    order = TopologicalSorter(dict.fromkeys(stand_ins, ()))
    for entries, _ in tables:
        for before, after in pairwise(entries):
            order.add(after, before)
    try:
        keys = [*order.static_order()]
    except CycleError:
        raise Refusal(_TOO_MANY) from None
    values = {x: choose(place, tuple(y.get(x, stand_ins[x]) for y, _ in tables)) for x in keys}
    present = {x: choose(place, tuple(y.get(x, False) for _, y in tables)) for x in keys}
    return masked_map((Map(values), Map(present)))


def _alike(place: Node, options: list[Value]) -> Value:
    first = options[0]
    if all(each is first for each in options):
        return first
    shape = _shape(first)
    if shape is float or shape is bool:
        nodes = [each.node if type(each) is Unknown else constant(each) for each in options]
        if len({node.kind for node in nodes}) == 1 and not any(map(_is_mixed, options)):
            return unknown(pick(place, nodes))
        if any(EXACT < max(-node.low, node.high) < math.inf for node in nodes):
            raise Refusal("an integer here may be too large to stand beside a float")
        return unknown(pick(place, [*map(real, nodes)]), pick(place, [*map(wholeness, options)]))
    if shape is Ratio:
        tops, bottoms = zip(*map(as_fraction, options), strict=True)
        return quotient(pick(place, tops), pick(place, bottoms))
    if type(first) is GuardedUnion:
        return GuardedUnion(pick(place, [each.place for each in options]), first.options)
    if type(first) is SymbolicSequence:
        size = pick(place, [each.size for each in options])
        return column(
            size, lambda at: choose(place, tuple(each.at(at) for each in options)), first.form
        )
    taken = [each for each in map(parts_of, options) if each]
    if not taken:
        return first
    if len(taken[0][0]) > MOST_SHAPES and all(map(is_known, options)):
        return GuardedUnion(place, tuple(options))
    across = zip(*(parts for parts, _ in taken), strict=True)
    return taken[0][1]([choose(place, each) for each in across])


def _is_mixed(value: Value) -> bool:
    return type(value) is Unknown and value.whole is not FALSE


def wholeness(number: Value) -> Node:
    """Whether an integer or a float is an integer."""
    if type(number) is Unknown:
        return number.whole if number.node.kind is float else TRUE
    return constant(type(number) is not float)


def as_fraction(number: Value) -> tuple[Node, Node]:
    """The numerator and denominator of an integer or a ratio."""
    if type(number) is Quotient:
        return number.numerator, number.denominator
    if type(number) is Unknown:
        return apply("int", number.node), constant(1)
    if max(abs(number.numerator), number.denominator) > EXACT:
        raise Refusal("an integer here may be too large for machine arithmetic")
    return constant(int(number.numerator)), constant(number.denominator)


def as_real(value: Value) -> Node | None:
    """Any number as a float node. As in arithmetic, true is 1."""
    kind = type(value)
    if kind is Unknown:
        return real(value.node)
    if kind in (float, Ratio, bool) or (kind is int and abs(value) < 1e308):
        return constant(float(value))
    if kind is Quotient:
        return real(value.numerator) / real(value.denominator)
    if kind is GuardedUnion:
        nodes = []
        for each in value.options:
            if (node := as_real(each)) is None:
                return None
            nodes.append(node)
        return pick(value.place, nodes)
    return None


def truth(value: Value) -> Node:
    """Whether a value is neither nil nor false."""
    if type(value) is Unknown:
        return value.node if value.node.kind is bool else TRUE
    if type(value) is GuardedUnion:
        return pick(value.place, [*map(truth, value.options)])
    return constant(value is not None and value is not False)


def same(left: Value, right: Value) -> bool:
    """Whether two values are certainly the same in every run."""
    kind = type(left)
    if left is right or kind is not type(right):
        return left is right
    if kind is Unknown:
        return left.node is right.node and left.whole is right.whole
    if kind is Quotient:
        return as_fraction(left) == as_fraction(right)
    if kind is GuardedUnion:
        return left.place is right.place and same(left.options, right.options)
    if kind in _NAMES or kind in (int, float, Ratio):
        return bool(left == right)
    if kind in (SymbolicSequence, MaskedSequence) or _shape(left) != _shape(right):
        return False
    one, other = parts_of(left), parts_of(right)
    return bool(one and other and all(starmap(same, zip(one[0], other[0], strict=True))))
