"""Distributions and random processes. Importing this defines them in the language."""

from . import continuous
from .base import Distribution, Scalar, as_distribution

__all__ = ["Distribution", "Scalar", "as_distribution", "continuous"]
