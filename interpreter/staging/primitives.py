"""Calling a primitive on values that may be staged.

A primitive just runs if it would not look at anything staged. Otherwise it runs once for each
thing that the arguments may be, which is how the rows of a table are read, or a rule stands in.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from inspect import CO_VARARGS, unwrap
from itertools import chain, cycle, islice, repeat
from types import FunctionType

import numpy as np

from ...stdlib.registry import Primitive
from ...stdlib.tabled_goals import open_goal
from ...stdlib.values import Keyword, Value, is_lazy, sequence_of
from ..graph.from_python import translate
from ..graph.nodes import Node
from ..graph.rewrite import looked_up
from ..graph.symbolic_values import (
    GuardedUnion,
    MaskedSequence,
    Refusal,
    Staged,
    SymbolicSequence,
    Unknown,
    column,
    is_known,
    noted,
    unknown,
)
from .branch_merging import MOST_SHAPES, as_real, choose, same
from .context import Context
from .symbolic_sequences import expanded, listed, written_out
from .variable_names import name_stores

Rule = Callable[..., Value]
"""Takes the context and the arguments, and gives the value or NotImplemented."""
RULES: dict[tuple[str, str], Rule] = {}
CORE, RUNTIME, EMIT = "clojure.core", "anglican.runtime", "anglican.emit"


_ALWAYS: set[Rule] = set()


def rule(*names: str, namespace: str = CORE, always: bool = False) -> Callable[[Rule], Rule]:
    """The rule of a pure primitive is used only when it cannot just run, unless `always`."""

    def register(function: Rule) -> Rule:
        RULES.update({(namespace, name): function for name in names})
        if always:
            _ALWAYS.add(function)
        return function

    return register


def apply_to_reals(function: Callable[..., Node], context: Context, *arguments: Value) -> Value:
    """The rule for a function of nodes whose arguments are taken as floats."""
    nodes = [*map(as_real, arguments)]
    if any(node is None for node in nodes):
        if any(each is None for each in arguments):
            context.fault(float, None)
        return NotImplemented
    return unknown(function(*nodes))


def rule_of(primitive: Primitive) -> Rule | None:
    """A primitive's own rule, or else the translation of its source if it is a real function."""
    found = RULES.get((primitive.namespace, primitive.name))
    if found is None and primitive.real:
        return partial(apply_to_reals, partial(translate, primitive.value))
    return found


rule("const", namespace="lambeth.core")(lambda context, value: value)

_INSPECTED = {
    "|_": "vector list reduced",
    "|k_": "hash-map",
    "|c": "vec seq empty? first second last rest next butlast count peek pop reverse keys vals key "
    "val not-empty empty doall dorun concat interleave merge unreduced reduced? vector? map? seq? "
    "list? set? coll? sequential? associative? counted? nil? some? not keyword? string? symbol? "
    "%as-sequence drop-last/1 transient fn? number? %natural-order?",
    "ck|_": "nth get",
    "c|k": "nthnext nthrest subvec contains? find select-keys dissoc",
    "c|k_": "assoc",
    "_c|": "cons interpose",
    "kc|": "zipmap take drop take-last drop-last take-nth split-at partition partition-all",
    "kkc|": "partition/3 partition-all/3 %sort-by-keys",
    "kc|k": "%group-by-keys",
    "k_|": "repeat",
}
_NEEDS = {name: needs.split("|") for needs, names in _INSPECTED.items() for name in names.split()}
"""How far a primitive looks into each argument: all the way, so that it must be known (k), at the
container alone (c), or not at all (_). The letters after the bar repeat for further arguments."""


def unmet_needs(primitive: Primitive, arguments: Sequence[Value]) -> list[int]:
    """The places of the arguments that a primitive cannot be given as they are."""
    name = primitive.name if primitive.namespace == CORE else ""
    first, others = _NEEDS.get(f"{name}/{len(arguments)}") or _NEEDS.get(name) or ["", "k"]
    if len(arguments) < len(first):
        first = others = "k"
    needs = chain(first, cycle(others or "k"))
    return [
        at
        for at, (argument, need) in enumerate(zip(arguments, needs, strict=False))
        if need != "_"
        and (isinstance(argument, Staged) or (need == "k" and not is_known(argument)))
    ]


def _display_name(primitive: Primitive) -> str:
    """A primitive's name for a message, unless it is a helper that the program never wrote."""
    return "this" if primitive.name.startswith("%") else primitive.name


def accepts(function: Value, count: int) -> bool:
    """Whether a function or a class takes so many arguments."""
    if isinstance(function, type):
        return accepts(function.__init__, count + 1)  # type: ignore[misc]
    if type(function := unwrap(function)) is not FunctionType:
        return True
    code = function.__code__
    fewest = code.co_argcount - len(function.__defaults__ or ())
    return fewest <= count and (count <= code.co_argcount or bool(code.co_flags & CO_VARARGS))


def call_primitive(context: Context, primitive: Primitive, arguments: Sequence[Value]) -> Value:
    own_rule = rule_of(primitive)
    if primitive.name in ("%throw-to", "%wrong-arity"):
        context.fault(primitive.value, *written_out(context, tuple(arguments)))
    if own_rule is not None and not accepts(primitive.value, len(arguments)):
        context.fault(primitive.value, *[None] * len(arguments))
    if primitive.effect or own_rule in _ALWAYS:
        if own_rule is None:
            if primitive.value is open_goal:
                raise Refusal("tabled predicates run only on traces")
            raise Refusal(f"{_display_name(primitive)} is not pure")
        return own_rule(context, *arguments)
    if context.path.tests:
        arguments = [context.narrowed(each) for each in arguments]
    unmet = unmet_needs(primitive, arguments)
    if not unmet:
        return _run(context, primitive, arguments)
    blocked = [arguments[at] for at in unmet]
    tables = all(type(each) is GuardedUnion and is_known(each.options) for each in blocked)
    by_table = partial(_call_by_table, context, primitive, arguments, unmet)
    if tables and all(map(is_known, _other_arguments(arguments, unmet))) and (made := by_table()):
        return made[0]
    if own_rule is not None and accepts(own_rule, 1 + len(arguments)):
        result = own_rule(context, *arguments)
        if result is not NotImplemented:
            return result

    def again(at: int, value: Value) -> Value:
        return call_primitive(context, primitive, [*arguments[:at], value, *arguments[at + 1 :]])

    for at, each in zip(unmet, blocked, strict=True):
        if type(each) is GuardedUnion and not is_known(each.options):
            return context.cases(each, partial(again, at))
        if type(each) is SymbolicSequence or type(each) is MaskedSequence:
            return again(at, expanded(context, each))
    if made := by_table():
        return made[0]
    for at, each in zip(unmet, blocked, strict=True):
        if type(each) is GuardedUnion and len(each.options) <= MOST_SHAPES:
            return context.cases(each, partial(again, at))
        if not same(plain := written_out(context, each), each):
            return again(at, plain)
    raise Refusal(f"{_display_name(primitive)} needs to know a value that is random")


def _other_arguments(arguments: Sequence[Value], places: list[int]) -> list[Value]:
    return [each for at, each in enumerate(arguments) if at not in places]


def _run(context: Context, primitive: Primitive, arguments: Sequence[Value]) -> Value:
    result = context.run(primitive.value, *arguments)
    return _force_lazy(context, noted(result, *arguments), arguments)


def _force_lazy(context: Context, result: Value, arguments: Sequence[Value]) -> Value:
    """Realise a lazy result if staged values could be hidden in it."""
    if not is_lazy(result) or not is_known(result) or all(map(is_known, arguments)):
        return result
    limit = 20 * int(context.steps)
    items = context.run(lambda: tuple(islice(result, limit + 1)))
    context.spend(len(items) / 20)
    return sequence_of(items)


def _call_by_table(
    context: Context, primitive: Primitive, arguments: Sequence[Value], varying: list[int]
) -> tuple[Value] | None:
    """A call's value, from a call for each thing that some arguments may be."""
    subjects = [arguments[at] for at in varying]
    if all(type(each) is GuardedUnion and each.place is subjects[0].place for each in subjects):
        if not all(is_known(each.options) for each in subjects):
            return None
        place, tables = subjects[0].place, [each.options for each in subjects]
    elif (joint := listed(tuple(subjects))) is not None:
        place, tables = joint.place, [*zip(*joint.options, strict=True)]
        context.spend(0 if place.fixed else len(joint.options))
    else:
        return None
    others = _other_arguments(arguments, varying)

    def work() -> tuple[Value, ...]:
        size = min(map(len, tables))
        context.spend(1 + size / (2000 if place.fixed and all(map(is_known, others)) else 20))
        given = dict(zip(varying, tables, strict=True))
        columns = [given.get(at) or repeat(each) for at, each in enumerate(arguments)]
        results, failures = _call_each(primitive.value, columns)
        if not all(map(is_known, others)):
            results = [_force_lazy(context, each, others) for each in results]
        options = noted(tuple(results), *tables, *others)
        return others, tables, failures, column(size, lambda at: choose(at, options))

    names = (
        each if type(each) in (Keyword, str) else (type(each), _identity(each)) for each in others
    )
    purpose = (primitive.name, *varying, *map(id, tables), *names)
    _, _, failures, values = context.kept(purpose, primitive.value, work)
    if failures:
        fine = np.array([at not in failures for at in range(values.axis.size)])
        context.require(looked_up(place, fine), partial(_fail, failures), Unknown(place))
    if primitive.name == "get" and type(arguments[1]) is Keyword:
        name_stores(arguments[1].text, values)
    return (values.at(place),)


def _identity(value: Value) -> int:
    return value if type(value) is int else id(value)


def _call_each(
    function: Callable[..., Value], columns: Sequence[Value]
) -> tuple[list[Value], dict[int, Exception]]:
    """The results, in which one that succeeded stands in for each that failed, and the errors."""
    results: list[Value] = []
    failures: dict[int, Exception] = {}
    calls = map(function, *columns)
    while True:
        try:
            results.extend(calls)
            break
        except Exception as error:
            failures[len(results)] = error
            results.append(None)
    stand_in = next((each for at, each in enumerate(results) if at not in failures), None)
    for at in failures:
        results[at] = stand_in
    return results, failures


def _fail(failures: dict[int, Exception], place: int) -> None:
    raise failures[place]
