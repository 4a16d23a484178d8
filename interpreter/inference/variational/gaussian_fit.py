"""Fitting a normal to a density, by raising the evidence lower bound.

There is no learning rate to choose. The spread takes natural-gradient steps towards the inverse
of the curvature averaged over some draws, and the mean climbs by L-BFGS on those same draws.
The reparameterised gradient is biased for a term that may jump (Lee, Yu and Yang, 2018), so the
slope and curvature of such terms come from the score function instead.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.distributions.base import scipy_module
from ....stdlib.numeric import LOG_SQRT_2PI
from ...llvm import Floats
from ...runtime.clock import now

Evaluate = Callable[[Floats], tuple[Floats, Floats, Floats]]
"""From rows of positions to the smooth terms, their gradients, and the terms that may jump."""

_RATE = 0.5
_CLIMBING_NUMBERS = 200_000
"""Large batches come late, when the mean has little way to go, so they climb for fewer steps."""
_LARGEST_DENSE = 200


class GaussianFit(NamedTuple):
    """`root` is a vector of sds, or a matrix whose product with its transpose is the covariance."""

    mean: Floats
    root: Floats

    def at(self, noise: Floats) -> Floats:
        return self.mean + (noise * self.root if self.root.ndim == 1 else noise @ self.root.T)

    def slopes(self, gradients: Floats) -> Floats:
        """Gradients with respect to the noise."""
        return gradients * self.root if self.root.ndim == 1 else gradients @ self.root

    @property
    def sds(self) -> Floats:
        return self.root if self.root.ndim == 1 else np.linalg.norm(self.root, axis=1)

    def log_density(self, noise: Floats) -> Floats:
        volume = np.log(self.root).sum() if self.root.ndim == 1 else np.linalg.slogdet(self.root)[1]
        return np.asarray(-(0.5 * noise**2 + LOG_SQRT_2PI).sum(1) - volume)

    def distance(self, other: GaussianFit) -> float:
        """The root mean square change in the means, in sds, and in the log sds."""
        changes = [(self.mean - other.mean) / self.sds, np.log(self.sds / other.sds)]
        return float(np.sqrt(np.mean(np.square(changes))))


def improved(fit: GaussianFit, evaluate: Evaluate, half: Floats) -> GaussianFit:
    """One step, from standard normal draws that are each used with both signs."""
    noise = np.vstack([half, -half])
    smooth, gradients, rough = evaluate(fit.at(noise))
    finite = np.isfinite(smooth + rough + gradients.sum(1))
    kept = np.tile(finite.reshape(2, -1).all(0), 2)
    if kept.mean() < 0.75:
        return GaussianFit(fit.mean, fit.root / 2)
    noise, slopes, rough = noise[kept], fit.slopes(gradients[kept]), rough[kept]
    slope, bend = _scored(noise, rough, fit.root.ndim == 2 or len(fit.mean) <= _LARGEST_DENSE)
    if fit.root.ndim == 1:
        curvature = -(slopes * noise).sum(0) / (noise**2).sum(0)
        root = fit.root * _shrink(curvature + (np.diag(bend) if bend.ndim == 2 else bend))
    else:
        curvature = -np.linalg.solve(noise.T @ noise, noise.T @ slopes)
        curvature += bend if bend.ndim == 2 else 0
        root = fit.root @ _applied(_shrink, curvature)
    # The mean moves under the narrower spread, since a fit that is far too wide misleads it.
    ratio = min(1.0, float((GaussianFit(fit.mean, root).sds / fit.sds).min()) * 4)
    stiffness = _applied(lambda values: abs(values) + 0.25, bend) if rough.any() else 0 * bend
    shift = _climbed(fit, evaluate, noise * ratio, slope, stiffness / _RATE)
    return GaussianFit(fit.at(shift), root)


def _scored(noise: Floats, values: Floats, dense: bool) -> tuple[Floats, Floats]:
    """The mean slope and curvature of a function, from its values alone."""
    if not values.any():
        return np.zeros(noise.shape[1]), np.zeros(noise.shape[1])
    # One pair goes to estimate the baseline.
    weighted = noise.T * (values - values.mean())
    bend = weighted @ noise if dense else (weighted * noise.T).sum(1)
    return weighted.mean(1), -bend / (len(noise) - 2)


def _shrink(curvature: Floats) -> Floats:
    """What to multiply an sd by, given the curvature in its own units."""
    return np.maximum(1 + _RATE * (curvature - 1), 0.25) ** -0.5


def _applied(function: Callable[[Floats], Floats], matrix: Floats) -> Floats:
    """A function of a matrix's symmetric part, or of a vector that stands for a diagonal one."""
    if matrix.ndim == 1:
        return function(matrix)
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return np.asarray(vectors * function(values) @ vectors.T)


def _climbed(
    fit: GaussianFit, evaluate: Evaluate, noise: Floats, slope: Floats, bend: Floats
) -> Floats:
    """The shift of the noise that most raises the smooth terms plus a quadratic."""

    def loss(shift: Floats) -> tuple[float, Floats]:
        smooth, gradients, _ = evaluate(fit.at(noise + shift))
        pull = bend @ shift if bend.ndim == 2 else bend * shift
        value = smooth.mean() + (slope - pull / 2) @ shift
        return -value, pull - slope - fit.slopes(gradients.mean(0))

    steps = 30 if len(noise) <= 32 else min(max(_CLIMBING_NUMBERS // noise.size, 3), 30)
    return np.asarray(descended(loss, 0 * slope, maxiter=steps, gtol=1e-5).x)


def descended(
    loss: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    deadline: float = np.inf,
    **options: float,
) -> Any:
    """SciPy's L-BFGS. Its line search gives up at an infinite loss, so it is shown a high one."""
    worst = np.inf

    def bounded(point: Floats) -> tuple[float, Floats]:
        nonlocal worst
        value, gradient = loss(point)
        if worst == np.inf:
            worst = value + abs(value) + 1
        if -np.inf < value <= worst and np.isfinite(gradient).all():
            return value, gradient
        return worst, np.zeros(len(point))

    def stop_if_late(_: Floats) -> None:
        if now() > deadline:
            raise StopIteration

    settings = {"ftol": 1e-15, "maxls": 50, **options}
    minimize = scipy_module("optimize").minimize
    return minimize(
        bounded, start, jac=True, method="L-BFGS-B", callback=stop_if_late, options=settings
    )
