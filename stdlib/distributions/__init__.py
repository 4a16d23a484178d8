"""Distributions. Importing this defines them in the language."""

from . import (
    arrangements,
    categorical,
    continuous,
    functions,
    integers,
    measures,
    mixture,
    multivariate,
    odds,
    positive,
    rounding,
    strings,
    transformed,
    weibull,
)
from .base import Distribution, ParameterValue, Scalar, as_distribution

__all__ = ["Distribution", "ParameterValue", "Scalar", "as_distribution"]
