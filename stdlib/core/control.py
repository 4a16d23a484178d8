"""What the library's control forms stand on: early exits, exceptions and laziness."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import LambethError
from ..registry import Effect, Library
from ..values import MISSING, Lazy, Reduced, Seq, Value, as_seq, brief, equal, split_name
from .exceptions import lineage

define = Library("clojure.core")
define.constant("%missing", MISSING, "")


@define("%missing?", inline=True)
def is_missing(x: Value) -> bool:
    return x is MISSING


@define("reduced")
def reduced(value: Value) -> Reduced:
    """Wraps a value so that it ends a `reduce` at once."""
    return Reduced(value)


@define("reduced?", inline=True)
def is_reduced(x: Value) -> bool:
    """Whether it was made by `reduced`."""
    return type(x) is Reduced


@define("unreduced")
def unreduced(x: Value) -> Value:
    """The value inside `(reduced x)`, or any other value as it is."""
    return x.value if type(x) is Reduced else x


@define("%delayed-sequence", calls=(0,))
def delayed_sequence(thunk: Callable[[], Value]) -> Seq:
    return Lazy(thunk)


@define("%as-sequence")
def as_sequence(collection: Value) -> Seq:
    return as_seq(collection)


class Thrown(LambethError):
    """Anglican's `(throw tag value)` on its way to a `catch` of that tag."""

    def __init__(self, tag: Value, value: Value) -> None:
        super().__init__(f"nothing catches the tag {brief(tag)}")
        self.tag = tag
        self.value = value

    def __reduce__(self) -> tuple[Value, ...]:
        return Thrown, (self.tag, self.value), self.__dict__


@Library("clojure.core", cheap=False)("%throw")
def throw(error: Value) -> Value:
    raise error if isinstance(error, Exception) else Thrown(error, None)


@define("%throw-to", effect=Effect.EFFECTFUL)
def throw_to(tag: Value, value: Value) -> Value:
    """Effectful, so that a `map` that throws does so while the `catch` is still around it."""
    raise Thrown(tag, value)


@define("%caught")
def thrown_value(error: Exception, tag: Value) -> Value:
    if isinstance(error, Thrown) and equal(error.tag, tag):
        return error.value
    raise error


@define("%catches?")
def catches(error: Exception, name: str) -> bool:
    """Whether a `catch` clause for a Java class name takes an exception."""
    if isinstance(error, Thrown):
        return False
    name = split_name(name)[1].rpartition(".")[2]
    return name == type(error).__name__ or any(each.endswith(f".{name}") for each in lineage(error))


@define("%no-match")
def no_match(value: Value) -> Value:
    raise LambethError(f"no clause matches {brief(value)}")
