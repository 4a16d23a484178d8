"""Integrals in one dimension, for many rows at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import special

from ....stdlib.numeric import LOG_SQRT_2PI
from .exponential_families import Floats, Integrable

_POINTS, _WEIGHTS = (each[:, None] / 2 for each in np.polynomial.legendre.leggauss(32))
_FAR = 40.0
"""A standard normal has no mass beyond this that a float can hold."""


def truncated(low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """The log mass, mean and variance of a standard normal between bounds, however far out."""
    mirrored = high < -low
    near, far = np.where(mirrored, -high, low), np.where(mirrored, -low, high)
    near = np.maximum(near, -_FAR)
    density, mass = np.exp(-0.5 * near * near - LOG_SQRT_2PI), special.ndtr(-near)
    moment = near * density
    if len(both := np.flatnonzero(far < _FAR)):
        other = np.exp(-0.5 * far[both] ** 2 - LOG_SQRT_2PI)
        mass[both] -= special.ndtr(-far[both])
        density[both] -= other
        moment[both] -= far[both] * other
    log_mass, mean = np.log(mass), density / mass
    variance = 1 + moment / mass - mean * mean
    # Those differences cancel in a tail and on a narrow interval. There the integrand is tame.
    if len(hard := np.flatnonzero((near > 5) | (far - near < 0.02))):
        start = near[hard]
        width = np.minimum(far[hard] - start, 36 / np.maximum(start, 1))
        beyond = (_POINTS + 0.5) * width
        weights = _WEIGHTS * np.exp(-beyond * (start + 0.5 * beyond))
        total = weights.sum(0)
        centre = (weights * beyond).sum(0) / total
        log_mass[hard] = np.log(total * width) - 0.5 * start * start - LOG_SQRT_2PI
        mean[hard], variance[hard] = (
            start + centre,
            (weights * (beyond - centre) ** 2).sum(0) / total,
        )
    return log_mass, np.where(mirrored, -mean, mean), variance


class QuadratureGrid:
    """The trapezoid rule on points that are dense near a centre and reach 42 widths from it.

    The points follow the integrand, and then stay put while they fit it. So the integrals are
    smooth functions of the cavity, even where the integrand is not, and sweeps can converge.
    """

    def __init__(self, family: Integrable, rows: int) -> None:
        self.family = family
        steps, gap = np.linspace(-10, 10, min(max(50_000 // rows, 41), 2001), retstep=True)
        self.points = 3 * np.sinh(steps / 3)[:, None]
        self.gaps = gap * np.cosh(steps / 3)[:, None]
        self.place: tuple[Floats, Floats] | None = None

    def integrate(
        self, cavity: Floats, log_factor: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats, Floats]:
        """The log integral of a factor over a cavity, with values and their posterior weights."""
        centre, width = self.place or self.family.spread(cavity)
        for _ in range(40):
            values, logs = self.family.along(cavity, centre + width * self.points)
            logs = np.fmax(logs + log_factor(values), -1e300)
            top = logs.max(0)
            weights = np.exp(logs - top) * self.gaps
            total = weights.sum(0)
            weights /= total
            log_integral = np.where(top > -1e300, top + np.log(total * width), -np.inf)
            shift = (weights * self.points).sum(0)
            spread = np.sqrt((weights * (self.points - shift) ** 2).sum(0))
            unfit = ((abs(shift) > 0.7) | (spread < 0.7) | (spread > 1.5)) & (top > -1e300)
            if not unfit.any():
                break
            spread = np.maximum.reduce([spread, (weights * self.gaps).sum(0), abs(shift) / 4])
            centre, width = centre + unfit * width * shift, np.where(unfit, width * spread, width)
        self.place = centre, width
        return log_integral, values, weights

    def is_split(self, weights: Floats) -> bool:
        """Whether some row's kurtosis is less than that of any distribution with one mode."""
        first, second, third, fourth = self.points.T ** np.arange(1, 5)[:, None] @ weights
        central = fourth - 4 * first * third + 6 * first**2 * second - 3 * first**4
        return bool((central < 1.7 * (second - first**2) ** 2).any())
