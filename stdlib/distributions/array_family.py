"""How a family of vectors or matrices is written once for every engine."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..matrix.arrays import Array, WrongShape, floats
from ..matrix.linear import cholesky_factor
from ..numeric import INF
from ..random import Source
from ..values import NUMBER_TYPES, Value, Vector, brief
from .array_operations import NUMPY, Arrays, Cholesky, Term
from .base import Distribution, ParameterValue, define
from .domains import Domain

_REMEMBERED = 1 << 21
"""About how many numbers' worth of memory the remembered factors may take."""
_FACTORS: dict[int, tuple[Value, Cholesky]] = {}


class Constraint(NamedTuple):
    """A parameter that is a number, a vector or a covariance matrix: its `rank` is 0, 1 or 2.

    The numbers of the first two are finite and exceed `bound(size)`. Variational inference leaves
    a `fixed` parameter as it is.
    """

    rank: int
    bound: Callable[[int], float] = lambda size: -INF
    fixed: bool = False


REAL, REALS, COVARIANCE = Constraint(0), Constraint(1), Constraint(2)
POSITIVE, POSITIVES = Constraint(0, lambda size: 0.0), Constraint(1, lambda size: 0.0)
SIZE = Constraint(0, lambda size: 0.0, fixed=True)
"""The size of the values, for a family with no vector or matrix to take that from."""


# Generated as a `Scalar`'s is, for speed and so that documentation has the parameters' names.
_CONSTRUCTOR = """
def __init__(self, {names}):
    self.parameters, self.size = ({names}), 0
    {checks}
    self.arguments = ({names})
    if valid and not valid(NUMPY, {names}):
        raise self.refusal(self.requires)
"""


class ArrayFamily(Distribution):
    """A family of vectors or square matrices, given by functions over the `Arrays` interface.

    - `density(xp, size, x, *parameters)` is the log density at a point of the `domain`.
    - `draw(xp, size, *parameters)` gives such a point.
    - `valid(xp, *parameters)` asks for whatever the `constraints` do not.

    Traces run the functions on NumPy arrays, and staging runs them on graph nodes.
    """

    __slots__ = ("arguments", "size")
    arguments: tuple[Term, ...]
    """The parameters as floats, arrays and Cholesky factors."""
    size: int
    constraints: ClassVar[dict[str, Constraint]]
    """The parameters by name. Every vector and matrix among them has the size of the values."""
    domain: ClassVar[Domain] = Domain()
    requires: ClassVar[str]
    """What the parameters must be, in words."""
    density: ClassVar[Callable[..., Term]]
    draw: ClassVar[Callable[..., Term]]
    valid: ClassVar[Callable[..., Term] | None] = None

    def __init__(self, *parameters: Value) -> None:
        raise NotImplementedError

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.fields = cls.__dict__.get("fields", tuple(cls.constraints))
        cls.discrete = cls.domain.discrete
        cls.family = property(lambda self: (cls, self.size))
        # Matrices and vectors are checked first, since they give the size.
        order = sorted(cls.constraints.items(), key=lambda each: -each[1].rank)
        checks = "; ".join(f"{x} = CHECKS[{c.rank}](self, {x}, {x}_constraint)" for x, c in order)
        scope: dict[str, Any] = {f"{name}_constraint": each for name, each in order}
        scope.update(CHECKS=(_number, _vector, _covariance), NUMPY=NUMPY, valid=cls.valid)
        exec(_CONSTRUCTOR.format(names=", ".join(cls.constraints) + ",", checks=checks), scope)
        scope["__init__"].__qualname__ = f"{cls.name}.__init__"
        cls.__init__ = scope["__init__"]  # type: ignore[method-assign]
        define(cls.name)(cls)

    def sample(self, source: Source) -> Value:
        xp = Arrays()
        xp.source = source
        point = type(self).draw(xp, self.size, *self.arguments)
        return Vector(tuple(point.tolist())) if point.ndim == 1 else self.domain.value(xp, point)

    def log_density(self, value: Value) -> float:
        size, domain = self.size, self.domain
        inside, point = domain.point(NUMPY, shaped(self, value, (size,) * domain.rank))
        return type(self).density(NUMPY, size, point, *self.arguments) if inside else -INF

    score = log_density


def _number(owner: ArrayFamily, value: Value, constraint: Constraint) -> float:
    if exceeds(value, constraint.bound(owner.size)):
        if constraint is not SIZE:
            return float(value)
        if value % 1 == 0:
            owner.size = int(value)
            return owner.size
    raise owner.refusal(owner.requires)


def _vector(owner: ArrayFamily, value: Value, constraint: Constraint) -> Array:
    try:
        vector = shaped(owner, value, (owner.size,)) if owner.size else floats(value)
    except WrongShape:
        raise owner.refusal(owner.requires) from None
    items = vector.tolist() if vector.ndim == 1 else ()
    owner.size = size = len(items)
    if size and all(map(math.isfinite, items)) and min(items) > constraint.bound(size):
        return vector
    raise owner.refusal(owner.requires)


def _covariance(owner: ArrayFamily, value: Value, constraint: Constraint) -> Cholesky:
    factor = factor_of(owner, value)
    if owner.size and owner.size != len(factor.lower):
        raise owner.refusal(owner.requires)
    owner.size = len(factor.lower)
    return factor


def factor_of(owner: ParameterValue, matrix: Value) -> Cholesky:
    """The Cholesky factor of a parameter.

    The latest are remembered, since a model often uses one covariance for many observations, and
    each of a population's particles may have several of its own.
    """
    known = _FACTORS.get(id(matrix))
    if known is None:
        try:
            lower = cholesky_factor(floats(matrix))
        except WrongShape:
            lower = None
        if lower is None or not lower.size:
            raise owner.refusal("a symmetric, positive definite matrix")
        known = matrix, Cholesky(lower, sum(map(math.log, lower.diagonal().tolist())))
        if len(_FACTORS) >= max(_REMEMBERED // max(lower.size, 256), 8):
            _FACTORS.clear()
        if not (isinstance(matrix, np.ndarray) and matrix.flags.writeable):
            _FACTORS[id(matrix)] = known
    return known[1]


def shaped(owner: ParameterValue, value: Value, shape: tuple[int, ...]) -> Array:
    """A value that has to be an array of one shape. A column serves as a vector."""
    array = floats(value)
    if array.shape == shape:
        return array
    if array.shape == (*shape, 1):
        return array.reshape(shape)
    raise WrongShape(f"{owner.name} needs the shape {brief(Vector(shape))}, not {brief(value)}")


def exceeds(value: Value, least: float) -> bool:
    return type(value) in NUMBER_TYPES and bool(least < value < INF)
