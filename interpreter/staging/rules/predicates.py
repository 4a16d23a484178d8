"""Rules for equality, truth and tests of type."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

import numpy as np

from ....stdlib.distributions.continuous import Normal
from ....stdlib.numeric import INF
from ....stdlib.registry import NAMESPACES, primitive_of
from ....stdlib.values import Map, Ratio, Sequential, Value, Vector, equal, sequence_of
from ...graph.nodes import FALSE, TRUE, Node, all_of, any_of, apply, constant, select
from ...graph.rewrite import pick
from ...graph.symbolic_values import (
    Function,
    GuardedUnion,
    MaskedMap,
    MaskedSequence,
    Quotient,
    Refusal,
    Staged,
    SymbolicDistribution,
    SymbolicSequence,
    Unknown,
    is_known,
    unknown,
)
from ..branch_merging import as_real, truth, wholeness
from ..context import Context
from ..primitives import CORE, rule
from ..symbolic_sequences import expanded, items_of
from .arithmetic import compare, number_kind
from .strings import is_text, spells


def equality(context: Context, left: Value, right: Value) -> Node:
    """Clojure's `=`."""
    if is_known(left) and is_known(right):
        return constant(equal(left, right))
    for one, other in (left, right), (right, left):
        if type(one) is GuardedUnion:
            context.spend(len(one.options))
            return pick(one.place, [equality(context, each, other) for each in one.options])
    for one, other in (left, right), (right, left):
        if is_text(one):
            return spells(context, one, other)
    kinds = number_kind(left), number_kind(right)
    if None in kinds and kinds != (None, None):
        return FALSE
    if bool in kinds:
        sides = (each.node if type(each) is Unknown else constant(each) for each in (left, right))
        return apply("eq", *sides) if kinds[0] is kinds[1] else FALSE
    if None not in kinds:
        exact = [
            TRUE if kind is Ratio else wholeness(each)
            for kind, each in zip(kinds, (left, right), strict=True)
        ]
        alike = exact[0].equals(exact[1])
        return alike if alike is FALSE else alike & compare("eq", context, left, right)
    left, right = (
        expanded(context, each) if type(each) in (SymbolicSequence, MaskedSequence) else each
        for each in (left, right)
    )
    if type(left) is GuardedUnion or type(right) is GuardedUnion:
        return equality(context, left, right)
    if isinstance(left, Staged) or isinstance(right, Staged):
        raise Refusal("= cannot compare these values while they are random")
    if isinstance(left, Map) and isinstance(right, Map):
        same_class = getattr(left, "kind", None) == getattr(right, "kind", None)
        if not same_class or left.flat().keys() != right.flat().keys():
            return FALSE
        return all_of(equality(context, each, right.lookup(key)) for key, each in left.items())
    if not all(isinstance(each, Sequential | np.ndarray) for each in (left, right)):
        return FALSE
    lefts, rights = items_of(context, left), items_of(context, right)
    if len(lefts) != len(rights):
        return FALSE
    return all_of(map(partial(equality, context), lefts, rights))


@rule("=")
def _equal(context: Context, *values: Value) -> Value:
    return unknown(all_of(equality(context, *pair) for pair in pairwise(values)))


@rule("not=")
def _not_equal(context: Context, *values: Value) -> Value:
    return unknown(any_of(~equality(context, *pair) for pair in pairwise(values)))


rule("not")(lambda context, x: unknown(~truth(x)))
rule("boolean")(lambda context, x: unknown(truth(x)))
rule("true?")(lambda context, x: unknown(equality(context, x, True)))
rule("false?")(lambda context, x: unknown(equality(context, x, False)))


def _type_test(name: str, context: Context, x: Value) -> Value:
    test = NAMESPACES[CORE][name].value
    if type(x) is GuardedUnion:
        return unknown(pick(x.place, [truth(context.call(test, (each,))) for each in x.options]))
    if number_kind(x) is Unknown:
        return unknown(select(x.whole, test(1), test(1.0)))
    if type(x) is Quotient:
        whole = apply("mod", x.numerator, x.denominator).equals(0)
        return unknown(select(whole, test(1), test(Ratio(1, 2))))
    if type(x) is Unknown:
        return test(x.node.kind(1))
    if is_text(x):
        return test("")
    if type(x) is Function:
        return name in ("fn?", "ifn?", "some?")
    if not isinstance(x, Staged):
        return test(x)
    if name in _SHALLOW_TESTS:
        return name == "some?"
    if type(x) is MaskedMap:
        return test(x.entries)
    form = getattr(x.column if type(x) is MaskedSequence else x, "form", None)
    if type(x) is SymbolicDistribution or form in ("vector", "seq"):
        return test(
            Vector((1,)) if form == "vector" else sequence_of((1,)) if form else Normal(0, 1)
        )
    return NotImplemented


_SHALLOW_TESTS = [
    "nil?", "some?", "number?", "integer?", "int?", "float?", "double?", "ratio?", "rational?",
    "boolean?", "keyword?", "string?", "symbol?", "fn?", "reduced?",
]  # fmt: skip
for _name in *_SHALLOW_TESTS, "vector?", "map?", "seq?", "set?", "coll?", "sequential?":
    rule(_name)(partial(_type_test, _name))


rule("NaN?")(
    lambda context, x: (
        NotImplemented if (node := as_real(x)) is None else unknown(~node.equals(node))
    )
)
rule("infinite?")(
    lambda context, x: (
        NotImplemented if (node := as_real(x)) is None else unknown(apply("abs", node).equals(INF))
    )
)


rule("num")(lambda context, x: x if number_kind(x) in (float, int, Unknown) else NotImplemented)


@rule("unreduced", "transient")
def _unreduced(context: Context, x: Value) -> Value:
    return NotImplemented if type(x) is GuardedUnion else x


@rule("identical?")
def _is_identical(context: Context, left: Value, right: Value) -> Value:
    """A function that is made in the run is no built-in one."""
    pairs = (left, right), (right, left)
    differ = any(type(a) is Function and is_known(b) and primitive_of(b) for a, b in pairs)
    return False if differ else NotImplemented
