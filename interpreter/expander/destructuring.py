"""Destructuring: a pattern and a value become a list of plain bindings."""

from __future__ import annotations

from ...stdlib.core import collections
from ...stdlib.values import MISSING, Keyword, Map, Symbol, Value, Vector, brief, split_name
from ..syntax.core_tree import NIL, Binding, Const, Expression, Local
from .expander import Expander

AMPERSAND = Symbol("&")
_AS, _OR = Keyword("as"), Keyword("or")
_KEY_KINDS = {"keys": Keyword, "strs": str, "syms": Symbol}


def pairs(expander: Expander, bindings: Value) -> list[tuple[Value, Value]]:
    if type(bindings) is not Vector or len(bindings) % 2:
        raise expander.fault(f"bindings are a vector of names and values, not {brief(bindings)}")
    items = bindings.items()
    return list(zip(items[::2], items[1::2], strict=True))


def name_in(pattern: Value) -> str | None:
    return pattern.text if type(pattern) is Symbol else None


def parameter(expander: Expander, pattern: Value, steps: list[Binding]) -> Local:
    """The local that receives a value. If it is a pattern, `steps` take it apart."""
    if type(pattern) is Symbol:
        return expander.declare(pattern)
    local = Local("value")
    bind(expander, pattern, local, steps)
    return local


def bind(expander: Expander, pattern: Value, value: Expression, steps: list[Binding]) -> None:
    if type(pattern) is Symbol:
        steps.append((expander.declare(pattern, value), value))
        return
    if isinstance(pattern, Map):
        value = expander.call(collections.keyword_arguments, value)
    elif type(pattern) is not Vector:
        raise expander.fault(f"{brief(pattern)} is not a name or a pattern", pattern)
    steps.append((whole := Local("value", value), value))
    (_bind_keys if isinstance(pattern, Map) else _bind_items)(expander, pattern, whole, steps)


def _bind_items(expander: Expander, pattern: Value, whole: Local, steps: list[Binding]) -> None:
    parts, index = iter(pattern), 0
    source = whole
    if AMPERSAND in pattern.items():
        steps.append((source := Local("items"), expander.call(collections.as_sequence, whole)))
    for part in parts:
        if part is _AS or part == AMPERSAND:
            target = next(parts, MISSING)
            if target is MISSING:
                raise expander.fault(f"a name must follow {part}", part)
            rest = expander.call(collections.nth_next, source, Const(index))
            bind(expander, target, whole if part is _AS else rest, steps)
        else:
            bind(expander, part, expander.call(collections.nth, source, Const(index), NIL), steps)
            index += 1


def _bind_keys(expander: Expander, pattern: Value, whole: Local, steps: list[Binding]) -> None:
    defaults = pattern.lookup(_OR) or Map({})

    def take(target: Value, key: Expression) -> None:
        default = defaults.lookup(target, MISSING)
        fallback = () if default is MISSING else (expander.expand(default),)
        bind(expander, target, expander.call(collections.get, whole, key, *fallback), steps)

    if name := pattern.lookup(_AS):
        bind(expander, name, whole, steps)
    for target, key in pattern.items():
        prefix, slash, word = target.text.rpartition("/") if type(target) is Keyword else ("",) * 3
        if kind := _KEY_KINDS.get(word):
            if type(key) is not Vector or not all(type(each) in (Symbol, Keyword) for each in key):
                raise expander.fault(f"{target} takes a vector of names")
            for name in key:
                take(Symbol(split_name(name.text)[1]), Const(kind(prefix + slash + name.text)))
        elif target not in (_AS, _OR):
            take(target, expander.expand(key))
