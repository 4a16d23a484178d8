"""Values without parts: keywords, symbols, characters and ratios."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any, ClassVar, Self, cast

from ..errors import Position
from .interfaces import StrictLookup

Value = Any
"""Anything a program can hold. nil is None. Python's tuples, lists and dicts are never values."""


class _Interned:
    """Each subclass has one instance for each text, so `is` compares them."""

    __slots__ = ("text",)
    _instances: ClassVar[dict[str, Any]]
    text: str

    def __init_subclass__(cls) -> None:
        cls._instances = {}

    def __new__(cls, text: str) -> Self:
        instance: Self | None = cls._instances.get(text)
        if instance is None:
            instance = super().__new__(cls)
            instance.text = text
            return cast(Self, cls._instances.setdefault(text, instance))
        return instance

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text,)


class Marker(_Interned):
    """A private value that no program can write. It keeps its identity through pickling."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"#<{self.text}>"


MISSING: Value = Marker("missing")
NO_DEFAULT: Value = Marker("no default")
"""The default of a lookup that was given none, since nil and MISSING may both be given."""


def split_name(text: str) -> tuple[str | None, str]:
    """The namespace and the name in `namespace/name`."""
    namespace, _, name = text.partition("/")
    return (namespace, name) if namespace and name else (None, text)


class Keyword(_Interned):
    """`:name`."""

    __slots__ = ()

    def __call__(self, target: Value, default: Value = NO_DEFAULT) -> Value:
        if default is NO_DEFAULT:
            if isinstance(target, StrictLookup):
                return target(self)
            default = None
        lookup = getattr(target, "lookup", None)
        return default if lookup is None else lookup(self, default)

    def __repr__(self) -> str:
        return f":{self.text}"


class Symbol:
    """A name in a program, with the place where it was read."""

    __slots__ = ("meta", "position", "text")

    def __init__(self, text: str, position: Position | None = None, meta: Value = None) -> None:
        self.text = text
        self.position = position
        self.meta = meta

    def __eq__(self, other: object) -> bool:
        return type(other) is Symbol and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


CHARACTER_NAMES = {
    "newline": "\n",
    "space": " ",
    "tab": "\t",
    "return": "\r",
    "backspace": "\b",
    "formfeed": "\f",
}


class Char(_Interned):
    """One character, which is not equal to the string that holds it."""

    __slots__ = ()

    def __repr__(self) -> str:
        names = (name for name, text in CHARACTER_NAMES.items() if text == self.text)
        return "\\" + next(names, self.text)


class Ratio(Fraction):
    """A fraction that is never whole: arithmetic that comes out whole gives an int."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"{self.numerator}/{self.denominator}"


def ratio(numerator: int, denominator: int) -> int | Ratio:
    """The exact quotient."""
    whole, remainder = divmod(numerator, denominator)
    return Ratio(numerator, denominator) if remainder else whole


def _staying_exact(operation: Callable[..., Value]) -> Callable[..., Value]:
    def method(*operands: Value) -> Value:
        result = operation(*operands)
        return ratio(result.numerator, result.denominator) if type(result) is Fraction else result

    return method


for _name in ("add", "sub", "mul", "truediv", "mod", "pow"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Ratio, _method, _staying_exact(getattr(Fraction, _method)))
for _method in ("__neg__", "__pos__", "__abs__"):
    setattr(Ratio, _method, _staying_exact(getattr(Fraction, _method)))


def _rounding_for_floats(name: str) -> Callable[..., Value]:
    """As in Clojure, a ratio that meets a float becomes one, so 1/10 is not less than 0.1."""
    exact, rounded = getattr(Fraction, name), getattr(float, name)

    def method(self: Ratio, other: Value) -> Value:
        rounds = isinstance(other, float) and self.numerator.bit_length() < 1000
        return rounded(float(self), other) if rounds else exact(self, other)

    return method


for _method in ("__lt__", "__le__", "__gt__", "__ge__", "__eq__"):
    setattr(Ratio, _method, _rounding_for_floats(_method))

Number = int | float | Ratio
NUMBER_TYPES = frozenset({int, float, Ratio})


def truthy(value: Value) -> bool:
    """Only nil and false are false."""
    return value is not None and value is not False
