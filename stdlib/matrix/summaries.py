"""Sums, means and spreads along a dimension: anglican.runtime's, and core.matrix.stats."""

from __future__ import annotations

import numpy as np

from ..core.numbers import divide
from ..distributions.base import Distribution
from ..errors import LambethError
from ..values import Value, Vector, realize, sequence_of
from ..values.interfaces import InferenceResult
from .arithmetic import multiply, quotient, subtract
from .arrays import Array, Operations, floats, indexes, numbers
from .structure import compute_matrix, to_vector

runtime = Operations("anglican.runtime")
stats = Operations("clojure.core.matrix.stats")


def _slices(values: Value, dimension: Value) -> Array:
    """An array whose rows are the slices along a dimension. nil has none, and a number is one."""
    array = np.atleast_1d(numbers(Vector() if values is None else values))
    return array if dimension in (0, None) else np.moveaxis(array, indexes(dimension)[0], 0)


def _average(terms: Array, fewer: int = 0) -> Value:
    if len(terms) <= fewer:
        raise LambethError(f"this average needs at least {'two values' if fewer else 'one value'}")
    return quotient(terms.sum(0, keepdims=True), len(terms) - fewer)[0]


def _deviations(values: Value, dimension: Value) -> Array:
    slices = _slices(values, dimension)
    deviations: Array = slices - _average(slices)
    return deviations


def _root(variance: Value) -> Value:
    return np.sqrt(np.asarray(variance, float))


@runtime("sum", flat=sum)
def total(values: Value, dimension: Value = 0) -> Value:
    """The sum of some numbers or arrays, or of an array's slices along a dimension."""
    return _slices(values, dimension).sum(0)


@runtime("mean", flat=lambda items: divide(sum(items), len(items)))
def mean(values: Value, dimension: Value = None) -> Value:
    """The mean of some numbers or arrays, or along a dimension. Of integers it is exact.

    Also the mean of a distribution, or of a posterior and optionally a key.
    """
    if isinstance(values, InferenceResult):
        return values.estimate("mean", dimension)
    if isinstance(values, Distribution):
        return float(values.moments()[0])
    return _average(_slices(values, dimension))


@runtime("variance")
def variance(values: Value, dimension: Value = None) -> Value:
    """The mean squared deviation from the mean: it divides by n. It takes what `mean` does."""
    if isinstance(values, InferenceResult):
        return values.estimate("variance", dimension)
    if isinstance(values, Distribution):
        return float(values.moments()[1])
    deviations = _deviations(values, dimension)
    return _average(deviations * deviations)


@runtime("std")
def standard_deviation(values: Value, dimension: Value = None) -> Value:
    """The square root of `variance`."""
    if isinstance(values, InferenceResult):
        return values.estimate("sd", dimension)
    return _root(floats(variance(values, dimension)))


@runtime("covariance")
def covariance(values: Value, dimension: Value = 0) -> Value:
    """The covariance matrix of some vectors: it divides by n."""
    deviations = _deviations(values, dimension)
    return quotient(np.tensordot(deviations, deviations, (0, 0)), len(deviations))


def _standard_moment(values: Value, dimension: Value, order: int) -> Value:
    deviations = _deviations(floats(values), dimension)
    return _average(deviations**order) / _root(_average(deviations * deviations)) ** order


@runtime("skew")
def skew(values: Value, dimension: Value = 0) -> Value:
    """The mean cube of the deviations, measured in standard deviations."""
    return _standard_moment(values, dimension, 3)


@runtime("kurtosis")
def kurtosis(values: Value, dimension: Value = 0) -> Value:
    """The mean fourth power of the deviations, measured in standard deviations."""
    return _standard_moment(values, dimension, 4)


@runtime("power")
def power(x: Value, n: Value) -> Value:
    """A number, or each element, to a whole power. Integers and ratios stay exact."""
    (exponent,) = indexes(n)
    return numbers(x) ** exponent


@runtime("l2-norm")
def squared_distance(left: Value, right: Value) -> Value:
    """The sum of the squared differences of two arrays. It takes no square root."""
    difference = subtract(to_vector(left), to_vector(right))
    return total(multiply(difference, difference))


@runtime("gen-matrix", matrix=True, calls=(0,))
def generate_matrix(f: Value, rows: Value, columns: Value) -> Value:
    """The matrix whose elements are (f row column)."""
    return compute_matrix(Vector((rows, columns)), f)


@runtime("cov", calls=(0,))
def kernel_matrix(k: Value, xs: Value, ys: Value) -> Value:
    """The rows of (k x y), one for each x."""
    ys = realize(ys)
    return sequence_of(tuple(sequence_of(tuple(k(x, y) for y in ys)) for x in realize(xs)))


stats.define("sum")(total)
stats.define("mean")(mean)


@stats("sum-of-squares")
def sum_of_squares(values: Value) -> Value:
    """The sum of the squares of some numbers or arrays."""
    slices = _slices(values, 0)
    return (slices * slices).sum(0)


@stats("variance")
def sample_variance(values: Value) -> Value:
    """The sample variance of some numbers or arrays: it divides by n - 1."""
    deviations = _deviations(floats(values), 0)
    return _average(deviations * deviations, fewer=1)


@stats("sd")
def sample_standard_deviation(values: Value) -> Value:
    """The square root of the sample variance."""
    return _root(floats(sample_variance(values)))


@stats("normalise-probabilities")
def normalise_probabilities(weights: Value) -> Value:
    """Weights scaled to sum to 1, with any negative one taken as 0."""
    kept = np.maximum(floats(weights), 0.0)
    return kept / kept.sum() if kept.any() else np.full(kept.shape, 1 / kept.size)
