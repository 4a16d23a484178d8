"""Distributions. Importing this defines them in the language."""

from . import choices, continuous, functions, integers, mixture, positive
from .base import Distribution, Record, Scalar, as_distribution

__all__ = [
    "Distribution",
    "Record",
    "Scalar",
    "as_distribution",
    "choices",
    "continuous",
    "functions",
    "integers",
    "mixture",
    "positive",
]
