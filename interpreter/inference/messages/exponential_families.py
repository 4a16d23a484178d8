"""The exponential families that beliefs and messages belong to.

An array of natural parameters has one row for each parameter, and the variables along its other
dimensions. Multiplying densities is adding such arrays.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from ....stdlib.numeric import LOG_SQRT_2PI
from ....stdlib.weights import log_total

Floats = Any
Ints = Any
RULED_OUT = -1e6
"""The log weight of an impossible value in a message, which has to be finite to be divided out."""


@dataclass(frozen=True)
class ExponentialFamily:
    """`size` is the length of a vector, the side of a matrix, or the number of values."""

    size: int = 1

    @property
    def start(self) -> Floats:
        """A vague belief, for a variable that has heard nothing yet."""
        return np.zeros(self.size)

    def proper(self, natural: Floats) -> Floats:
        raise NotImplementedError

    def log_partition(self, natural: Floats) -> Floats:
        raise NotImplementedError

    def height(self, natural: Floats, belief: Floats) -> Floats:
        """The log density at a point that `belief` fixes, less any term linear in `natural`."""
        return -self.log_partition(natural)

    def expected(self, natural: Floats) -> Floats:
        """The means of the sufficient statistics."""
        raise NotImplementedError

    def entropy(self, natural: Floats) -> Floats:
        return self.log_partition(natural) - (natural * self.expected(natural)).sum(0)

    def moments(self, natural: Floats) -> Floats:
        """Expectations that fix a member. Those of a mixture are their weighted average."""
        return self.expected(natural)

    def matching(self, moments: Floats) -> Floats:
        raise NotImplementedError

    def change(self, old: Floats, new: Floats) -> Floats:
        """How far a belief has moved, in about its own standard deviations."""
        raise NotImplementedError

    def draw(self, natural: Floats, generator: Generator, count: int) -> Floats:
        """An array by draw, by variable, and then by the dimensions of a value."""
        raise NotImplementedError


class Integrable(ExponentialFamily):
    """A family that can be integrated over, along a coordinate that covers all the reals."""

    def spread(self, natural: Floats) -> tuple[Floats, Floats]:
        """Roughly the coordinate's mean and standard deviation."""
        raise NotImplementedError

    def along(self, natural: Floats, points: Floats) -> tuple[Floats, Floats]:
        """The values at some points, and the coordinate's log density there."""
        raise NotImplementedError

    def fitted(self, values: Floats, weights: Floats) -> Floats:
        """The member that matches weighted values, which run along the first dimension."""
        raise NotImplementedError


def gaussian(mean: Floats, variance: Floats) -> Floats:
    return np.stack([mean / variance, 1 / variance])


def mean_and_variance(natural: Floats) -> tuple[Floats, Floats]:
    variance = 1 / natural[1]
    return natural[0] * variance, variance


def log_normal(gap: Floats, variance: Floats) -> Floats:
    return -0.5 * (gap * gap / variance + np.log(variance)) - LOG_SQRT_2PI


class Gaussian(Integrable):
    """Natural parameters: precision times mean, and precision."""

    @property
    def start(self) -> Floats:
        return np.array([0.0, 1e-4])

    def proper(self, natural: Floats) -> Floats:
        return (natural[1] > 0) & np.isfinite(natural[0] + natural[1])

    def height(self, natural: Floats, belief: Floats) -> Floats:
        # Log partitions grow as the mean squared, and would cancel badly far from zero.
        mean, variance = mean_and_variance(natural)
        return log_normal(mean - belief[0] / belief[1], variance)

    def expected(self, natural: Floats) -> Floats:
        """The mean and the variance, which say the same more precisely."""
        return np.stack(mean_and_variance(natural))

    def moments(self, natural: Floats) -> Floats:
        mean, variance = mean_and_variance(natural)
        return np.stack([mean, mean * mean + variance])

    def matching(self, moments: Floats) -> Floats:
        return gaussian(moments[0], moments[1] - moments[0] ** 2)

    def change(self, old: Floats, new: Floats) -> Floats:
        shift = (new[0] / new[1] - old[0] / old[1]) * np.sqrt(new[1])
        return np.stack([shift, 0.5 * np.log(old[1] / new[1])])

    def draw(self, natural: Floats, generator: Generator, count: int) -> Floats:
        return generator.normal(*self.spread(natural), (count, natural.shape[1]))

    def spread(self, natural: Floats) -> tuple[Floats, Floats]:
        return natural[0] / natural[1], natural[1] ** -0.5

    def along(self, natural: Floats, points: Floats) -> tuple[Floats, Floats]:
        mean, variance = mean_and_variance(natural)
        return points, log_normal(points - mean, variance)

    def fitted(self, values: Floats, weights: Floats) -> Floats:
        mean = (weights * values).sum(0)
        return gaussian(mean, (weights * (values - mean) ** 2).sum(0))


class GammaBelief(Integrable):
    """Natural parameters: the coefficients of log x and of x."""

    @property
    def start(self) -> Floats:
        return np.array([0.0, -1.0])

    def proper(self, natural: Floats) -> Floats:
        return (natural[0] > -1) & (natural[1] < 0)

    def log_partition(self, natural: Floats) -> Floats:
        return special.gammaln(natural[0] + 1) - (natural[0] + 1) * np.log(-natural[1])

    def expected(self, natural: Floats) -> Floats:
        shape, rate = natural[0] + 1, -natural[1]
        return np.stack([special.digamma(shape) - np.log(rate), shape / rate])

    def matching(self, moments: Floats) -> Floats:
        """By Minka's iteration, from "Estimating a Gamma Distribution" (2002)."""
        gap = np.log(moments[1]) - moments[0]
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(3):
            # Rounding can spoil the gap, and zeta takes a step for each unit below zero.
            shape = np.where(shape > 0, shape, np.nan)
            error = np.log(shape) - special.digamma(shape) - gap
            shape = 1 / (1 / shape + error / (shape - shape * shape * special.zeta(2, shape)))
        return np.stack([shape - 1, -shape / moments[1]])

    def change(self, old: Floats, new: Floats) -> Floats:
        shape = np.log((new[0] + 1) / (old[0] + 1))
        return np.stack([(shape - np.log(new[1] / old[1])) * np.sqrt(new[0] + 1), 0.5 * shape])

    def draw(self, natural: Floats, generator: Generator, count: int) -> Floats:
        drawn = generator.gamma(natural[0] + 1, -1 / natural[1], (count, natural.shape[1]))
        return np.maximum(drawn, 1e-300)

    def spread(self, natural: Floats) -> tuple[Floats, Floats]:
        return self.expected(natural)[0], np.sqrt(special.zeta(2, natural[0] + 1))

    def along(self, natural: Floats, points: Floats) -> tuple[Floats, Floats]:
        values = np.exp(np.clip(points, -300, 300))
        logs = (natural[0] + 1) * points + natural[1] * values
        return values, logs - self.log_partition(natural)

    def fitted(self, values: Floats, weights: Floats) -> Floats:
        return self.matching(np.stack([(weights * f).sum(0) for f in (np.log(values), values)]))


class DirichletBelief(Integrable):
    """Natural parameters: the coefficient of each log share. Only a beta can be integrated over."""

    def proper(self, natural: Floats) -> Floats:
        return (natural > -1).all(0)

    def log_partition(self, natural: Floats) -> Floats:
        return special.gammaln(natural + 1).sum(0) - special.gammaln((natural + 1).sum(0))

    def expected(self, natural: Floats) -> Floats:
        return special.digamma(natural + 1) - special.digamma((natural + 1).sum(0))

    def moments(self, natural: Floats) -> Floats:
        """The means, and the sum of the mean squares."""
        counts = natural + 1
        total = counts.sum(0)
        return np.stack([*counts / total, (counts * (counts + 1)).sum(0) / (total * (total + 1))])

    def matching(self, moments: Floats) -> Floats:
        means, squares = moments[:-1], moments[-1]
        return means * (1 - squares) / (squares - (means * means).sum(0)) - 1

    def change(self, old: Floats, new: Floats) -> Floats:
        return (new - old) / np.sqrt(new + 1)

    def draw(self, natural: Floats, generator: Generator, count: int) -> Floats:
        parts = np.maximum(generator.gamma(natural.T + 1, size=(count, *natural.T.shape)), 1e-300)
        return parts / parts.sum(-1, keepdims=True)

    def spread(self, natural: Floats) -> tuple[Floats, Floats]:
        first, second = special.digamma(natural + 1)
        return first - second, np.sqrt(special.zeta(2, natural + 1).sum(0))

    def along(self, natural: Floats, points: Floats) -> tuple[Floats, Floats]:
        total = (natural + 1).sum(0)
        logs = total * special.log_expit(points) - (natural[1] + 1) * points
        return special.expit(np.clip(points, -300, 36)), logs - self.log_partition(natural)

    def fitted(self, values: Floats, weights: Floats) -> Floats:
        mean = (weights * values).sum(0)
        total = mean * (1 - mean) / (weights * (values - mean) ** 2).sum(0) - 1
        return np.stack([mean, 1 - mean]) * total - 1


class WishartBelief(ExponentialFamily):
    """Natural parameters: the coefficients of the log determinant and of each entry."""

    @property
    def start(self) -> Floats:
        return np.append(0.0, -np.eye(self.size))

    def shape_and_rate(self, natural: Floats) -> tuple[Floats, Floats]:
        """Half the degrees of freedom, and half the inverse of each scale matrix."""
        return natural[0] + (self.size + 1) / 2, -natural[1:].T.reshape(-1, self.size, self.size)

    def proper(self, natural: Floats) -> Floats:
        return natural[0] > -1

    def log_partition(self, natural: Floats) -> Floats:
        shape, rate = self.shape_and_rate(natural)
        return special.multigammaln(shape, self.size) - shape * np.linalg.slogdet(rate)[1]

    def expected(self, natural: Floats) -> Floats:
        shape, rate = self.shape_and_rate(natural)
        logs = sum(special.digamma(shape - at / 2) for at in range(self.size))
        entries = shape * np.linalg.inv(rate).reshape(len(shape), -1).T
        return np.stack([logs - np.linalg.slogdet(rate)[1], *entries])

    def change(self, old: Floats, new: Floats) -> Floats:
        return (new - old) * np.sqrt(new[0] + 1) / (np.abs(new) + np.abs(new[1:]).max(0))

    def draw(self, natural: Floats, generator: Generator, count: int) -> Floats:
        """By Bartlett's decomposition."""
        shape, rate = self.shape_and_rate(natural)
        lower = np.tril(generator.standard_normal((count, *rate.shape)), -1)
        for at in range(self.size):
            lower[..., at, at] = np.sqrt(generator.chisquare(2 * shape - at, lower.shape[:2]))
        root = np.linalg.cholesky(np.linalg.inv(2 * rate)) @ lower
        return root @ root.swapaxes(-1, -2)


class DiscreteBelief(ExponentialFamily):
    """Natural parameters: a log weight for each value."""

    def proper(self, natural: Floats) -> Floats:
        return np.isfinite(natural).all(0)

    def log_partition(self, natural: Floats) -> Floats:
        return log_total(natural, 0)

    def expected(self, natural: Floats) -> Floats:
        return np.exp(natural - log_total(natural, 0))

    def change(self, old: Floats, new: Floats) -> Floats:
        return self.expected(new) - self.expected(old)

    def draw(self, natural: Floats, generator: Generator, count: int) -> Floats:
        return (natural.T + generator.gumbel(size=(count, *natural.T.shape))).argmax(-1)


def as_message(logs: Floats) -> Floats:
    """Log weights for a discrete variable, with a greatest of zero."""
    return np.fmax(logs - logs.max(0), RULED_OUT)


GAUSSIAN, GAMMA, BETA = Gaussian(), GammaBelief(), DirichletBelief(2)
