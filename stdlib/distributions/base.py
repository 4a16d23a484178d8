"""What a distribution is, and how a scalar family is written once for every engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from itertools import count
from typing import Any, ClassVar, NamedTuple

from ..errors import Degenerate, LambethError, Overflow
from ..numeric import INF, exp, floor, log, log1p
from ..random import Source
from ..registry import Library
from ..values import Keyword, Value, brief, equal, show
from ..weights import LogWeight

define = Library("anglican.runtime")
KINDS: set[type] = set()
"""The classes of distributions, since a set is quicker to ask than `isinstance`."""
SCALARS: set[object] = set()
"""The subclasses of `Scalar`."""


class ParameterValue:
    """An immutable value that is its name and parameters. They are fields, as in `(:mean d)`."""

    __slots__ = ("meta", "parameters")
    name: str
    fields: tuple[str, ...] = ()
    parameters: tuple[Value, ...]
    namespace = "anglican.runtime"
    meta: Value

    def lookup(self, key: Value, default: Value = None) -> Value:
        if type(key) is Keyword and key.text in self.fields:
            return self.parameters[self.fields.index(key.text)]
        return default

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ParameterValue)
            and (type(self), self.name) == (type(other), other.name)
            and all(map(equal, self.parameters, other.parameters))
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"({' '.join([f'{self.namespace}/{self.name}', *map(show, self.parameters)])})"

    def refusal(self, needs: str) -> LambethError:
        """The error for parameters that are not what the constructor needs."""
        call = " ".join([self.name, *map(brief, self.parameters)])
        kind = "distribution" if isinstance(self, Distribution) else "process"
        if isinstance(self, Scalar) and any(isinstance(p, Distribution) for p in self.parameters):
            needs += ", and not a distribution; draw from it with (sample ...)"
        if "##NaN" in call:
            needs += (
                ". NaN comes of the log or root of a negative number, of 0.0 / 0.0, or of an "
                "overflow, as in (/ (exp 800) (exp 800))"
            )
        floats = [abs(each) for each in self.parameters if type(each) is float]
        fault = Degenerate if not all(each > 0 for each in floats) else LambethError
        return (Overflow if INF in floats else fault)(f"({call}) is not a {kind}: it needs {needs}")


class Distribution(ParameterValue):
    """An immutable distribution."""

    __slots__ = ()
    proper: bool = True
    """Whether the density integrates to 1, so that it can be sampled."""
    discrete: bool = False
    """Whether `log_density` gives a probability."""
    finite: bool = False
    """Whether `support` ends."""
    family: object
    """MH keeps a choice's value when its old and new distributions have equal families. It is the
    class, unless the values' shape or base measure varies within it."""

    def __init_subclass__(cls) -> None:
        KINDS.add(cls)
        if "family" not in cls.__dict__:
            cls.family = cls
        if "log_density" in cls.__dict__ and "score" not in cls.__dict__:
            cls.score = cls.log_density  # type: ignore[method-assign]

    def sample(self, source: Source) -> Value:
        raise NotImplementedError

    def log_density(self, value: Value) -> LogWeight:
        """The log mass or density of an observed value, -inf outside the support."""
        raise NotImplementedError

    def score(self, value: Value) -> LogWeight:
        """The log mass or density with which `sample` returns this very value."""
        raise NotImplementedError

    def support(self) -> Iterable[Value] | None:
        """Each value that `sample` can return, once, or None if they cannot be listed.

        An endless support starts near the mode.
        """
        return None

    def cdf(self, value: Value) -> float:
        raise LambethError(f"{brief(self)} has no cdf")

    def survival(self, value: Value) -> float:
        """The probability of a greater value."""
        return 1.0 - self.cdf(value)

    def log_tail(self, value: float, upper: bool) -> float:
        """The log of `survival` if `upper`, and of `cdf` if not."""
        return logs_of_tails(self.cdf(value), self.survival(value))[upper]

    def bounds(self) -> tuple[float, float]:
        """The least and greatest values of a distribution of numbers."""
        return -INF, INF

    def moments(self) -> tuple[float, float]:
        """The mean and variance of a distribution of numbers."""
        raise LambethError(f"the moments of {brief(self)} are not known")


class Conjugacy(NamedTuple):
    """How a density depends on one of its arguments, where `place` 0 is the value.

    If that argument is a "gamma" or "beta" variable to some `power`, the density is conjugate to
    the variable. `natural` takes all the arguments and gives the message's natural parameters.
    """

    place: int
    belief: str
    natural: Callable[..., tuple[Any, Any]]
    power: float = 1


# Generated as dataclasses are, because calls through *parameters would double their cost.
_METHODS = """
def __init__(self, {names}):
    self.parameters = ({names})
    try:
        if valid({names}):
            return
    except (TypeError, ValueError):
        pass
    raise self.invalid()

def sample(self, source):
    ({names}) = self.parameters
    return draw(source, {names})

def log_density(self, value):
    ({names}) = self.parameters
    return density(value, {names})

score = log_density
"""


class Scalar(Distribution):
    """A family of numbers or booleans, with numbers as parameters, given by three functions.

    - `valid(*parameters)` is one expression, false for NaN. Its arguments name the fields.
    - `density(x, *parameters)` is the log mass or density: assignments, then `if`s that return.
    - `draw(source, *parameters)` may also loop, and takes `source.uniform()` and `source.normal()`.

    They use only arithmetic, `stdlib.numeric` and helpers that do the same, because compilers copy
    their source into programs and translate it to graph nodes and machine code. Of Python's own
    functions they use `abs`, and `draw` uses `int`. An improper family's `draw` only refuses.
    """

    __slots__ = ()
    kind: ClassVar[type] = float
    """The type of its values: float, int or bool."""
    requires: ClassVar[str]
    """What `valid` asks for, in words."""
    links: ClassVar[tuple[str, ...]] = ()
    """For a family that is its own variational guide, what each parameter is: "real", "positive",
    "chance", "logit" or "fixed". Without them the guide is chosen by the support."""
    location: ClassVar[str] = ""
    spread: ClassVar[str] = ""
    """The fields that shift and scale a value, or its log if it is positive. A positive family with
    no `location` is itself multiplied by its `spread`."""
    conjugacies: ClassVar[tuple[Conjugacy, ...]] = ()
    """The closed forms that message passing can use. Without them it integrates numerically."""
    is_conjugate_prior: ClassVar[bool] = False
    """Whether it is a normal, a gamma or a beta, whose conditionals `rjmcmc` may draw from."""
    gives: ClassVar[str] = ""
    """Its values in words, if people often observe others by mistake."""
    valid: ClassVar[Callable[..., bool]]
    density: ClassVar[Callable[..., float]]
    draw: ClassVar[Callable[..., Value]]

    def __init__(self, *parameters: Value) -> None:
        raise NotImplementedError

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        SCALARS.add(cls)
        code = cls.valid.__code__
        names = code.co_varnames[: code.co_argcount]
        cls.fields = cls.__dict__.get("fields", names)
        cls.discrete = cls.kind is not float
        scope: dict[str, Any] = {"valid": cls.valid, "density": cls.density, "draw": cls.draw}
        methods: dict[str, Any] = {}
        exec(_METHODS.format(names="".join(f"{name}, " for name in names)), scope, methods)
        methods["__init__"].__qualname__ = f"{cls.name}.__init__"
        for name, method in methods.items():
            setattr(cls, name, method)
        define(cls.name)(cls)

    def invalid(self) -> LambethError:
        return self.refusal(self.requires)

    def tails(self, x: float) -> tuple[float, float]:
        """P(X <= x) and P(X > x), each precise when small, for an x inside the bounds.

        A proper family defines this or `log_tails`, or both.
        """
        lower, upper = self.log_tails(x)
        return exp(lower), exp(upper)

    def log_tails(self, x: float) -> tuple[float, float]:
        """The logs of `tails`, which a family defines if those can underflow."""
        return logs_of_tails(*self.tails(x))

    def likeliest(self) -> int:
        """Where an endless support starts."""
        return 0

    def cdf(self, value: Value) -> float:
        return self._tail(value, False, self.tails, 0.0, 1.0)

    def survival(self, value: Value) -> float:
        return self._tail(value, True, self.tails, 0.0, 1.0)

    def log_tail(self, value: float, upper: bool) -> float:
        return self._tail(value, upper, self.log_tails, -INF, 0.0)

    def _tail(
        self,
        value: Value,
        upper: bool,
        inside: Callable[[float], tuple[float, float]],
        nothing: float,
        everything: float,
    ) -> float:
        if not self.proper:
            return super().cdf(value)
        low, high = self.bounds()
        if value >= high:
            return nothing if upper else everything
        if value < low or (value == low and not self.discrete):
            return everything if upper else nothing
        return float(inside(floor(value) if self.discrete else float(value))[upper])

    def support(self) -> Iterable[Value] | None:
        if not self.discrete:
            return None
        low, high = self.bounds()
        if high == INF:
            return outward(self.likeliest(), int(low))
        values = range(int(low), int(high) + 1)
        return tuple(map(bool, values)) if self.kind is bool else values


def logs_of_tails(lower: float, upper: float) -> tuple[float, float]:
    """The logs of two probabilities that add up to 1, both taken from the smaller."""
    if lower < upper:
        return log(lower), log1p(-lower)
    return log1p(-upper), log(upper)


def outward(start: int, least: int) -> Iterator[int]:
    """The integers from `least` up, those nearest to `start` first."""
    for step in count():
        yield start + step
        if start - step > least:
            yield start - step - 1


@cache
def scipy_module(name: str) -> Any:
    """A part of SciPy, which is too slow to import before it is needed."""
    return import_module(f"scipy.{name}")


def special() -> Any:
    return scipy_module("special")


def as_distribution(value: Value) -> Distribution:
    if not isinstance(value, Distribution):
        raise LambethError(f"{brief(value)} is not a distribution")
    return value
