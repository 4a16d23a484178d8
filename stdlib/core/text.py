"""Strings, names and regular expressions."""

from __future__ import annotations

import math
import re
from itertools import count

from ..errors import LambethError, OutOfRange
from ..registry import Effect, Library
from ..values import (
    MISSING,
    Cell,
    Char,
    Keyword,
    Symbol,
    Value,
    Vector,
    brief,
    is_lazy,
    lazily,
    realize,
    sequence_of,
    show,
    split_name,
)
from ..values.interfaces import HasText
from ..values.regex import compile_pattern
from .conversions import text
from .exceptions import describe

define = Library("clojure.core")
_serials = count(1)


def finite(value: Value) -> Value:
    """A value that is about to be printed whole. An endless sequence is an error."""
    return sequence_of(realize(value)) if is_lazy(value) else value


def as_text(value: Value) -> str:
    """Java's `toString`, which is the printed form but for a few kinds."""
    kind = type(value)
    if kind is str or kind is int:
        return str(value)
    if kind is Keyword:
        return repr(value)
    if value is None or kind is Char:
        return value.text if value else ""
    if kind is float and not math.isfinite(value):
        return show(value).lstrip("#").replace("Inf", "Infinity")
    if kind is re.Pattern:
        return str(value.pattern)
    if isinstance(value, Exception):
        return describe(value)
    own = value.as_text() if isinstance(value, HasText) else None
    return show(finite(value)) if own is None else own


def _two_texts(a: Value, b: Value) -> str:
    return (a if type(a) is str else as_text(a)) + (str(b) if type(b) is int else as_text(b))


@define("str", inline={2: _two_texts})
def join_texts(*values: Value) -> str:
    """The text of the values, run together. nil is empty, and a string is itself."""
    return "".join(map(as_text, values))


@define("subs")
def substring(string: Value, start: Value, end: Value = MISSING) -> str:
    """The part of a string from `start` up to `end`, or to its end."""
    end = len(text(string)) if end is MISSING else end
    if not 0 <= start <= end <= len(text(string)):
        raise OutOfRange(f"{start} to {end} is out of range for {len(string)} characters")
    return text(string)[int(start) : int(end)]


@define("name")
def name_of(named: Value) -> str:
    """The name of a keyword or a symbol without its namespace, or a string itself."""
    if not isinstance(named, str | Keyword | Symbol):
        raise LambethError(f"{brief(named)} has no name")
    return named if isinstance(named, str) else split_name(named.text)[1]


@define("namespace")
def namespace_of(named: Value) -> str | None:
    """The namespace of a keyword or a symbol, or nil."""
    if not isinstance(named, Keyword | Symbol):
        raise LambethError(f"{brief(named)} is not a keyword or a symbol")
    return split_name(named.text)[0]


def _spelling(first: Value, name: Value) -> str | None:
    if name is not MISSING:
        return text(name) if first is None else f"{text(first)}/{text(name)}"
    if isinstance(first, Keyword | Symbol):
        return first.text
    return first if isinstance(first, str) else None


@define("keyword")
def keyword(first: Value, name: Value = MISSING) -> Keyword | None:
    """`(keyword namespace? name)` is the keyword of that name, or nil if it is not a name."""
    spelling = _spelling(first, name)
    return None if spelling is None else Keyword(spelling)


@define("symbol")
def symbol(first: Value, name: Value = MISSING) -> Symbol:
    """`(symbol namespace? name)` is the symbol of that name."""
    return Symbol(text(_spelling(first, name) or first))


@define("gensym", effect=Effect.EFFECTFUL)
def gensym(prefix: Value = "G__") -> Symbol:
    """A symbol that has not been used before."""
    return Symbol(f"{as_text(prefix)}{next(_serials)}")


@define("re-pattern")
def as_pattern(source: Value) -> re.Pattern[str]:
    """The regular expression that a string spells."""
    return source if isinstance(source, re.Pattern) else compile_pattern(text(source))


def groups(match: re.Match[str] | None) -> Value:
    """A match's text, or if the pattern has groups, a vector of that and each group's."""
    return match and (Vector((match[0], *match.groups())) if match.re.groups else match[0])


@define("re-find")
def re_find(pattern: Value, string: Value) -> Value:
    """The first match in a string, or nil. With groups, it is a vector of the match and each."""
    return groups(as_pattern(pattern).search(text(string)))


@define("re-matches")
def re_matches(pattern: Value, string: Value) -> Value:
    """Like `re-find`, but the whole string must match."""
    return groups(as_pattern(pattern).fullmatch(text(string)))


@define("re-seq")
def re_seq(pattern: Value, string: Value) -> Cell | None:
    """Every match in a string, each as `re-find` gives it, or nil."""
    return lazily(map(groups, as_pattern(pattern).finditer(text(string)))).cell()
