"""Python's distributions as the language's."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import numpy as np

from ...stdlib.distributions import Distribution
from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.values import Value

Convert = Callable[[Any], Any]
_DENSITIES = ("log_density", "log_prob", "logpdf", "logpmf")
_BATCHED = ("dirichlet", "multinomial", "multivariate_hypergeom", "vonmises_fisher")


def adapted(value: Any, inward: Convert, outward: Convert) -> Value:
    """An object that can be sampled: as a distribution if it has a density, or else as it is."""
    scores = any(hasattr(type(value), name) for name in _DENSITIES)
    if scores and not isinstance(value, Distribution):
        return PythonDistribution(value, inward, outward)
    return value


class PythonDistribution(Distribution):
    """One of SciPy's distributions, or an object with `sample(rng)` and `log_density(x)`.

    The object may say that it is `discrete`, and list its values by `support()`.
    """

    parameters = ()
    adapts = True

    def __init__(self, original: Any, inward: Convert, outward: Convert) -> None:
        self.original = original
        self.inward, self.outward = inward, outward
        kind, self.scipy = type(original), type(original).__module__.startswith("scipy.")
        self.name = getattr(getattr(original, "dist", None), "name", kind.__name__)
        self.discrete = getattr(original, "discrete", None) or not any(
            hasattr(kind, name) for name in _DENSITIES[:-1]
        )
        if self.scipy:
            # SciPy's newer classes have both a density and a mass.
            self.discrete |= any("Discrete" in each.__name__ for each in kind.__mro__)
        names = _DENSITIES[::-1] if self.discrete else _DENSITIES
        self.density = next(getattr(original, name) for name in names if hasattr(kind, name))
        # Unlike the rest of SciPy's, these give a batch of one draw.
        self.draws_batches = self.scipy and kind.__name__.startswith(_BATCHED)
        self.family = kind, self.name, getattr(original, "dim", None)

    def _call(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Value:
        try:
            return self.inward(method(*arguments, **keywords))
        except Exception as error:
            raise LambethError(f"{self.name} raised {type(error).__name__}: {error}") from error

    def sample(self, source: Source) -> Value:
        if hasattr(self.original, "rvs"):
            draw = self._call(self.original.rvs, random_state=source.generator)
            return draw[0] if self.draws_batches else draw
        if not self.scipy:
            return self._call(self.original.sample, source.generator)
        value = self._call(self.original.sample, rng=source.generator)
        return int(value) if self.discrete else value

    def log_density(self, value: Value) -> float:
        # A distribution with arrays for parameters gives each element's density.
        return float(np.sum(self._call(self.density, self.outward(value))))

    def cdf(self, value: Value) -> float:
        return float(self._call(self.original.cdf, value))

    def bounds(self) -> tuple[float, float]:
        if not (self.scipy and hasattr(self.original, "support")):
            return super().bounds()
        low, high = self.original.support()
        return float(low), float(high)

    def moments(self) -> tuple[float, float]:
        if not self.scipy:
            return super().moments()
        variance = getattr(self.original, "var", None) or self.original.variance
        return float(self.original.mean()), float(variance())

    @property
    def finite(self) -> bool:  # type: ignore[override]
        return isinstance(self.support(), tuple | range)

    def support(self) -> Iterable[Value] | None:
        if not (self.discrete and hasattr(self.original, "support")):
            return None
        if not self.scipy:
            return tuple(map(self.inward, self.original.support()))
        low, high = self.bounds()
        if hasattr(getattr(self.original, "dist", None), "xk") or low == -np.inf:
            return None
        return count(int(low)) if high == np.inf else range(int(low), int(high) + 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PythonDistribution) and self.original is other.original

    def __hash__(self) -> int:
        return id(self.original)

    def __repr__(self) -> str:
        return f"#<python distribution {self.name}>"
