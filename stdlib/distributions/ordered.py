"""Vectors that rise, such as cutpoints and the means of a mixture."""

from __future__ import annotations

from ..numeric import INF, lgamma
from ..random import Source
from ..values import Value, Vector
from .array_family import exceeds, shaped
from .base import Distribution, Scalar, define


@define("ordered")
class Ordered(Distribution):
    """n draws from a family of real numbers, as a vector in rising order."""

    __slots__ = ("dist", "proper", "size")
    name = "ordered"
    fields = ("dist", "n")

    def __init__(self, dist: Value, n: Value) -> None:
        self.parameters = (dist, n)
        if not (isinstance(dist, Scalar) and dist.kind is float and exceeds(n, 0) and n % 1 == 0):
            raise self.refusal("a built-in family of real numbers, and a whole n of at least 1")
        self.dist, self.size, self.proper = dist, int(n), dist.proper

    @property
    def family(self) -> object:  # type: ignore[override]
        return Ordered, self.dist.family, self.size

    def sample(self, source: Source) -> Value:
        return Vector(tuple(sorted(self.dist.sample(source) for _ in range(self.size))))

    def log_density(self, value: Value) -> float:
        numbers = shaped(self, value, (self.size,)).tolist()
        if numbers != sorted(numbers):
            return -INF
        return sum(float(self.dist.log_density(x)) for x in numbers) + lgamma(self.size + 1.0)
