"""Distributions. Importing this defines them in the language."""

from . import (
    base_measures,
    categorical,
    continuous,
    counts_and_permutations,
    integers,
    logit_families,
    mixture,
    multivariate,
    positive,
    primitives,
    strings,
    transformed,
    underflow_checks,
    weibull,
)
from .base import Distribution, ParameterValue, Scalar, as_distribution

__all__ = ["Distribution", "ParameterValue", "Scalar", "as_distribution"]
