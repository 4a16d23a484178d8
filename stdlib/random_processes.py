"""Random processes: each produces a distribution, and absorbs a value to become a new process."""

from __future__ import annotations

import math
from collections.abc import Iterator
from math import log, log2, sqrt
from weakref import ref

import numpy as np

from .distributions.array_family import exceeds, factor_of, shaped
from .distributions.array_operations import solve_lower
from .distributions.base import Distribution, ParameterValue, define
from .distributions.categorical import WEIGHTS, Categorical, Discrete
from .distributions.continuous import Normal
from .distributions.mixture import Mixture
from .distributions.multivariate import MultivariateT
from .errors import LambethError
from .matrix.arrays import Array, floats, frozen
from .numeric import INF, LOG_2
from .random import Source
from .values import Map, Sequential, Value, Vector, brief, realize
from .values.maps import TOP_SIZE, Table, as_key, from_key

_new = object.__new__
_KINDS: set[type] = set()
"""The classes of processes, since a set is quicker to ask than `isinstance`."""


class Process(ParameterValue):
    """An immutable random process."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _KINDS.add(cls)

    def produce(self) -> Value:
        """The distribution of the next value."""
        raise NotImplementedError

    def absorb(self, value: Value) -> Process:
        """The process that has also seen this value."""
        raise NotImplementedError


@define("produce", inline=True)
def produce(process: Value) -> Value:
    """The distribution of a process's next value."""
    return process.produce() if type(process) in _KINDS else not_a_process(process)


@define("absorb", inline=True)
def absorb(process: Value, value: Value) -> Value:
    """The process that has also seen a value."""
    return process.absorb(value) if type(process) in _KINDS else not_a_process(process)


def not_a_process(value: Value) -> Value:
    raise LambethError(f"{brief(value)} is not a random process")


@define("CRP")
class Restaurant(Process, Distribution):
    """The Chinese restaurant process with concentration alpha, and optionally a map of counts.

    A new table is labelled with the least unused integer; observing any unseen label scores as new.
    """

    # It is its own next distribution, so that a customer costs one object. While the labels are a
    # few integers from 0, `seats` has their counts. Otherwise it is empty and `table` has them.
    __slots__ = ("alpha", "seats", "table", "total", "unused")
    name = "CRP"
    fields = ("alpha", "counts")
    discrete = finite = True

    def __init__(self, alpha: Value, counts: Value = None) -> None:
        try:
            valid = 0 < alpha < INF and (
                counts is None or all(0 <= count < INF for _, count in counts.items())
            )
        except (TypeError, ValueError, AttributeError):
            valid = False
        if not valid:
            given = brief(alpha) if counts is None else f"{brief(alpha)} {brief(counts)}"
            raise LambethError(
                f"(CRP {given}) is not a process: it needs a positive alpha and counts"
            )
        seated = {} if counts is None else {key: n for key, n in counts.flat().items() if n}
        self.alpha: float = alpha
        self.seats: list[float] = []
        self.table = Table(seated) if seated else None
        self.total: float = float(alpha + sum(seated.values()))
        self.unused = next(label for label in range(len(seated) + 1) if label not in seated)

    @property
    def parameters(self) -> tuple[Value, ...]:  # type: ignore[override]
        return self.alpha, Map(self.counts())

    def __reduce__(self) -> tuple[Value, ...]:
        return Restaurant, self.parameters

    def counts(self) -> dict[Value, float]:
        return dict(enumerate(self.seats)) if self.table is None else self.table.flat()

    def count(self, label: Value) -> float:
        if self.table is not None:
            return self.table.find(as_key(label), 0)  # type: ignore[no-any-return]
        return self.seats[label] if type(label) is int and 0 <= label < self.unused else 0

    def sample(self, source: Source) -> Value:
        left = source.uniform() * self.total
        for key, count in enumerate(self.seats) if self.table is None else self.counts().items():
            left -= count
            if left < 0.0:
                return key if type(key) is int else from_key(key)
        return self.unused

    def log_density(self, value: Value) -> float:
        return log((self.count(value) or self.alpha) / self.total)

    def score(self, value: Value) -> float:
        if type(value) is int and value >= 0 and value < len(self.seats):
            return log2(self.seats[value] / self.total) * LOG_2  # `log` takes a base, so is slower.
        is_new = type(value) is int and value == self.unused
        return self.log_density(value) if is_new or self.count(value) else -INF

    def support(self) -> Iterator[Value]:
        yield from map(from_key, self.counts())
        yield self.unused

    def produce(self) -> Restaurant:
        return self

    def absorb(self, value: Value) -> Restaurant:
        new = _new(Restaurant)
        new.alpha = self.alpha
        new.total = self.total + 1.0
        new.table = self.table
        new.unused = self.unused
        new.seats = seats = self.seats.copy()
        if type(value) is int and value >= 0 and value < len(seats):
            seats[value] += 1
            return new
        if self.table is None and type(value) is int and value == self.unused < TOP_SIZE:
            new.seats, new.unused = [*self.seats, 1], value + 1
            return new
        table = (self.table or Table(self.counts())).put(as_key(value), self.count(value) + 1)
        new.seats, new.table = [], table
        while table.find(new.unused, 0):
            new.unused += 1
        return new


@define("DP")
class DirichletProcess(Process):
    """The Dirichlet process with concentration alpha and base distribution H."""

    __slots__ = ()
    name = "DP"
    fields = ("alpha", "H", "counts")

    def __init__(self, alpha: Value, base: Value, counts: Value = None) -> None:
        self.parameters = (alpha, base, Map({}) if counts is None else counts)
        if not (exceeds(alpha, 0) and isinstance(base, Distribution) and base.proper):
            raise self.refusal("a positive alpha and a proper distribution")
        if not isinstance(self.parameters[2], Map):
            raise self.refusal("its counts as a map")

    def produce(self) -> Value:
        alpha, base, counts = self.parameters
        if not counts:
            return base
        seen = Categorical(counts)
        return Mixture(Vector((seen.index.totals[-1], alpha)), Vector((seen, base)))

    def absorb(self, value: Value) -> DirichletProcess:
        alpha, base, counts = self.parameters
        return DirichletProcess(alpha, base, counts.assoc(value, counts.lookup(value, 0) + 1))


@define("dirichlet-discrete")
class DirichletDiscrete(Process):
    """Indexes from a discrete distribution whose weights are Dirichlet, with these counts."""

    __slots__ = ("index",)
    name = "dirichlet-discrete"
    fields = ("counts",)

    def __init__(self, counts: Value) -> None:
        self.parameters = (counts,)
        try:
            self.index = Discrete(counts)
        except LambethError:
            raise self.refusal(WEIGHTS) from None

    def produce(self) -> Discrete:
        return self.index

    def absorb(self, value: Value) -> DirichletDiscrete:
        counts = list(self.index.weights)
        if type(value) not in (int, float) or value not in range(len(counts)):
            raise LambethError(f"{brief(value)} is not an index of {len(counts)} counts")
        counts[int(value)] += 1
        return DirichletDiscrete(Vector(tuple(counts)))


@define("mvn-niw")
class NormalInverseWishart(Process):
    """Vectors from an mvn whose mean and covariance are normal-inverse-Wishart.

    Absorbing gives the process whose four parameters are those of the posterior.
    """

    # Copies of a particle share a process, so it keeps what it produced, and what it last became.
    __slots__ = ("__weakref__", "became", "centre", "produced", "scatter")
    name = "mvn-niw"
    fields = ("mu", "kappa", "nu", "psi")

    def __init__(self, mu: Value, kappa: Value, nu: Value, psi: Value) -> None:
        self.parameters = (mu, kappa, nu, psi)
        size = len(factor_of(self, psi)[0])
        centre = floats(mu).ravel()
        if len(centre) != size or not np.isfinite(centre).all():
            raise self.refusal(f"a mean of {size} finite numbers, one for each row of its matrix")
        self._begin(centre, floats(psi))
        if not (exceeds(kappa, 0) and exceeds(nu, size - 1)):
            raise self.refusal(f"a positive kappa and a nu above {size - 1}")

    def _begin(self, centre: Array, scatter: Array) -> None:
        self.centre, self.scatter = centre, scatter
        self.produced: MultivariateT | None = None
        self.became: tuple[bytes, ref[NormalInverseWishart]] | None = None

    def __reduce__(self) -> tuple[Value, ...]:
        return NormalInverseWishart, self.parameters

    def produce(self) -> MultivariateT:
        if self.produced is None:
            mu, kappa, nu, _ = self.parameters
            freedom = nu - len(self.centre) + 1
            spread = float((kappa + 1) / (kappa * freedom))
            self.produced = MultivariateT(freedom, mu, frozen(self.scatter * spread))
        return self.produced

    def absorb(self, value: Value) -> NormalInverseWishart:
        point = shaped(self, value, self.centre.shape)
        if self.became and self.became[0] == point.tobytes() and (known := self.became[1]()):
            return known
        _, kappa, nu, _ = self.parameters
        offset = point - self.centre
        if not math.isfinite(offset.dot(offset)):
            raise LambethError(f"mvn-niw absorbs finite numbers, not {brief(value)}")
        centre = frozen(self.centre + offset / float(kappa + 1))
        scatter = frozen(self.scatter + offset * offset[:, None] * float(kappa / (kappa + 1)))
        new = _new(NormalInverseWishart)
        new.parameters = (centre, kappa + 1, nu + 1, scatter)
        new._begin(centre, scatter)
        self.became = point.tobytes(), ref(new)
        return new


@define("GP", calls=(0, 1))
class GaussianProcess(Process):
    """The Gaussian process with mean function m and covariance function k.

    It produces a function from x to a normal distribution, and absorbs [x y] pairs.
    """

    __slots__ = ("factor", "residuals")
    name = "GP"
    fields = ("m", "k", "points")
    NUGGET = 1e-10
    """The least share of its prior variance that a point keeps, so that points may coincide."""

    def __init__(self, m: Value, k: Value) -> None:
        self.parameters = (m, k, Vector())
        if not (callable(m) and callable(k)):
            raise self.refusal("a mean function and a covariance function")
        self.factor: Array = np.zeros((0, 0))
        """The Cholesky factor of the points' covariance, which grows by a row for each."""
        self.residuals: Array = np.zeros(0)
        """Each y's distance from its prediction by those before it, in standard deviations."""

    def _predict(self, x: Value) -> tuple[Array, float, float]:
        m, k, points = self.parameters
        row = floats(Vector(tuple([k(point[0], x) for point in points])))
        if points:
            row = solve_lower(self.factor, row)
        prior = float(k(x, x))
        variance = prior - float(row @ row)
        if not (prior > 0 and variance > -1e-3 * prior):
            raise LambethError(f"this GP's covariance is not positive definite at {brief(x)}")
        mean = m(x) + float(row @ self.residuals)
        return row, mean, sqrt(max(variance, 0.0) + self.NUGGET * prior)

    def at(self, x: Value) -> Normal:
        return Normal(*self._predict(x)[1:])

    def produce(self) -> Value:
        return self.at

    def absorb(self, value: Value) -> GaussianProcess:
        point = realize(value) if isinstance(value, Sequential | np.ndarray) else ()
        if len(point) != 2 or not exceeds(point[1], -INF):
            raise LambethError(f"a GP absorbs an [x y] pair, not {brief(value)}")
        m, k, points = self.parameters
        row, mean, sd = self._predict(point[0])
        process = GaussianProcess(m, k)
        process.parameters = (m, k, points.conj(Vector(point)))
        process.factor = np.pad(self.factor, (0, 1))
        process.factor[-1] = (*row, sd)
        process.residuals = np.append(self.residuals, (point[1] - mean) / sd)
        return process
