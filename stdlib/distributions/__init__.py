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
    strings,
    transformed,
)
from .base import Distribution, Record, Scalar, as_distribution

__all__ = [
    "Distribution",
    "Record",
    "Scalar",
    "arrangements",
    "as_distribution",
    "categorical",
    "continuous",
    "functions",
    "integers",
    "measures",
    "mixture",
    "multivariate",
    "odds",
    "positive",
    "strings",
    "transformed",
]
