"""Putting the distributions that compete for one observed value on the same measure."""

from __future__ import annotations

from ..numeric import INF
from ..values import Value, Vector
from .base import Distribution, define
from .categorical import Dirac, coincide
from .mixture import Mixture


class PlainMass(Dirac):
    """A `dirac` whose value is weighed as any other probability is."""

    __slots__ = ()

    def log_density(self, value: Value) -> float:
        return 0.0 if coincide(self.parameters[0], value) else -INF

    score = Dirac.score


@define("%as-masses")
def as_masses(distribution: Value) -> Value:
    """The same distribution, with each `dirac` in it a mass that outweighs nothing."""
    if type(distribution) is Mixture:
        parts = Vector(tuple(map(as_masses, distribution.components)))
        return Mixture(distribution.parameters[0], parts)
    return PlainMass(*distribution.parameters) if type(distribution) is Dirac else distribution


@define("%as-point-masses")
def as_point_masses(distribution: Value) -> Value:
    """The same distribution, with each mass in it one that outweighs densities."""
    is_discrete = isinstance(distribution, Distribution) and distribution.discrete
    return Mixture(*beside_a_point(distribution)) if is_discrete else distribution


def beside_a_point(distribution: Value) -> tuple[Vector, Vector]:
    """The arguments of a mixture that a point of no weight puts on the reals."""
    return Vector((1.0, 0.0)), Vector((distribution, Dirac(0.0)))
