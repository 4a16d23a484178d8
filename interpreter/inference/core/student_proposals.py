"""The multivariate Student distribution whose heavy tails make importance proposals safe."""

from __future__ import annotations

from math import lgamma, log, pi

import numpy as np
from numpy.typing import NDArray

_FREEDOM = 6


def draw_stretches(count: int, generator: np.random.Generator) -> NDArray[np.float64]:
    """A column of factors, each of which makes a row of standard normals a Student draw."""
    return np.sqrt(_FREEDOM / generator.chisquare(_FREEDOM, (count, 1)))


def log_student_density(squares: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    """The standard log density in `size` dimensions, at some squared distances from the centre."""
    half = (_FREEDOM + size) / 2
    constant = lgamma(half) - lgamma(_FREEDOM / 2) - size / 2 * log(_FREEDOM * pi)
    return constant - half * np.log1p(squares / _FREEDOM)
