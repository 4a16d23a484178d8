"""Questions about what kind of value something is."""

from __future__ import annotations

import math
from collections.abc import Callable, Sized

from ..registry import Library
from ..values import (
    EMPTY,
    Char,
    Collection,
    Keyword,
    List,
    Map,
    Ratio,
    Seq,
    Sequential,
    Set,
    Symbol,
    Value,
    Vector,
    as_key,
    equal,
    hash_of,
    split_name,
)

define = Library("clojure.core")


@define("true?", inline=True)
def is_true(x: Value) -> bool:
    """Whether it is the value true."""
    return x is True


@define("float?", "double?", inline=True)
def is_float(x: Value) -> bool:
    """Whether it is a float."""
    return type(x) is float


@define("false?", inline=True)
def is_false(x: Value) -> bool:
    """Whether it is the value false."""
    return x is False


@define("some?", inline=True)
def is_something(x: Value) -> bool:
    """Whether it is not nil."""
    return x is not None


@define("vector?", inline=True)
def is_vector(x: Value) -> bool:
    """Whether it is a vector."""
    return type(x) is Vector


@define("identical?")
def is_identical(x: Value, y: Value) -> bool:
    """Whether two values are the same object. Equal integers and strings always are."""
    return x is y or (type(x) in (int, str) and equal(x, y))


@define("distinct?")
def are_distinct(x: Value, *more: Value) -> bool:
    """Whether no two of the arguments are equal."""
    return len({as_key(x), *map(as_key, more)}) > len(more)


@define("hash")
def hash_code(x: Value) -> int:
    """An integer that equal values share within one process."""
    return hash_of(x)


def _predicate(names: str, holds: Callable[[Value], bool], what: str) -> None:
    holds.__doc__ = f"Whether it is {what}."
    holds.__annotations__["return"] = "bool"
    define(*names.split())(holds)


def _is_name(x: Value, kind: Value, *, qualified: bool) -> bool:
    return isinstance(x, kind) and bool(split_name(x.text)[0]) is qualified


def _is_array(x: Value) -> bool:
    return hasattr(x, "ndim")


_predicate("any?", lambda x: True, "anything at all")
_predicate("boolean?", lambda x: type(x) is bool, "true or false")
_predicate("string?", lambda x: isinstance(x, str), "a string")
_predicate("char?", lambda x: type(x) is Char, "a character")
_predicate("keyword?", lambda x: type(x) is Keyword, "a keyword")
_predicate("symbol?", lambda x: type(x) is Symbol, "a symbol")
_predicate("ident?", lambda x: isinstance(x, Keyword | Symbol), "a keyword or a symbol")
_predicate("simple-keyword?", lambda x: _is_name(x, Keyword, qualified=False), "a keyword like :a")
_predicate("simple-symbol?", lambda x: _is_name(x, Symbol, qualified=False), "a symbol like a")
_predicate(
    "qualified-keyword?", lambda x: _is_name(x, Keyword, qualified=True), "a keyword like :a/b"
)
_predicate("qualified-symbol?", lambda x: _is_name(x, Symbol, qualified=True), "a symbol like a/b")
_predicate("integer? int?", lambda x: type(x) is int, "an integer")
_predicate("pos-int?", lambda x: type(x) is int and x > 0, "an integer above zero")
_predicate("neg-int?", lambda x: type(x) is int and x < 0, "an integer below zero")
_predicate("nat-int?", lambda x: type(x) is int and x >= 0, "an integer that is not negative")
_predicate("ratio?", lambda x: type(x) is Ratio, "a ratio")
_predicate("rational?", lambda x: type(x) in (int, Ratio), "an integer or a ratio")
_predicate("decimal?", lambda x: False, "a BigDecimal, which nothing is")
_predicate("NaN?", lambda x: +x != x, "NaN")
_predicate("infinite?", lambda x: abs(x) == math.inf, "an infinite number")
_predicate("coll?", lambda x: isinstance(x, Collection) or _is_array(x), "a collection or a matrix")
_predicate("seq?", lambda x: isinstance(x, Seq), "a list or a sequence")
_predicate("list?", lambda x: type(x) is List or x is EMPTY, "a list")
_predicate("map?", lambda x: isinstance(x, Map), "a map")
_predicate("set?", lambda x: isinstance(x, Set), "a set")
_predicate(
    "sequential?", lambda x: isinstance(x, Sequential) or _is_array(x), "an ordered collection"
)
_predicate("associative?", lambda x: isinstance(x, Map | Vector), "a map or a vector")
_predicate("indexed?", lambda x: type(x) is Vector, "a vector")
_predicate("map-entry?", lambda x: type(x) is Vector and len(x) == 2, "a vector of two items")
_predicate(
    "counted?", lambda x: isinstance(x, Collection) and isinstance(x, Sized), "quick to count"
)
_predicate(
    "seqable?",
    lambda x: x is None or isinstance(x, Collection | str) or _is_array(x),
    "something that `seq` takes",
)
_predicate("fn?", lambda x: callable(x) and not isinstance(x, Keyword | Collection), "a function")
_predicate("ifn?", lambda x: callable(x), "a function, a keyword, a map, a set or a vector")
