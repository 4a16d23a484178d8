"""Distributions. Importing this defines them in the language."""

from . import (
    arrangements,
    choices,
    continuous,
    functions,
    integers,
    measures,
    mixture,
    multivariate,
    odds,
    positive,
    texts,
    transformed,
)
from .base import Distribution, Record, Scalar, as_distribution

__all__ = [
    "Distribution",
    "Record",
    "Scalar",
    "arrangements",
    "as_distribution",
    "choices",
    "continuous",
    "functions",
    "integers",
    "measures",
    "mixture",
    "multivariate",
    "odds",
    "positive",
    "texts",
    "transformed",
]
