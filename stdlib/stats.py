"""Samples and weighted values: anglican.state, anglican.stat and part of anglican.inference.

A sample is a map {:log-weight w :result r :predicts [[label value] ...]}. Functions of many samples
read them once and rebind their argument at the start, so that those already read can be freed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from math import comb
from typing import NamedTuple

import numpy as np

from .distributions.categorical import Discrete
from .errors import LambethError
from .log_sum_exp import log_sum_exp
from .matrix.arrays import Array, as_value, floats
from .numeric import INF, exp, log
from .random import Source
from .registry import Effect, Library
from .run_state import current_run
from .values import (
    Keyword,
    Map,
    Sequential,
    Value,
    Vector,
    as_key,
    brief,
    iterate,
    keyword_map,
    lazily,
    map_of,
    realize,
)

state = Library("anglican.state")
stat = Library("anglican.stat", cheap=False)
inference = Library("anglican.inference", cheap=False)

LOG_WEIGHT, RESULT, PREDICTS = map(Keyword, ("log-weight", "result", "predicts"))
_BATCH = 1024

state.constant(
    "initial-state",
    keyword_map(log_weight=0.0, predicts=Vector(), result=None),
    "A sample with no result, no predicts and a log weight of 0.",
)


def _as_sample(sample: Value) -> Map:
    if not isinstance(sample, Map):
        raise LambethError(f"{brief(sample)} is not a sample")
    return sample


@state("get-result")
def get_result(sample: Value) -> Value:
    """The value that the query returned."""
    return _as_sample(sample).find(RESULT, None)


@state("set-result")
def set_result(sample: Value, result: Value) -> Value:
    """A sample with another result."""
    return _as_sample(sample).assoc(RESULT, result)


@state("get-log-weight")
def get_log_weight(sample: Value) -> Value:
    """The log of a sample's weight."""
    log_weight = _as_sample(sample).find(LOG_WEIGHT, None)
    if log_weight is None:
        raise LambethError(f"{brief(sample)} has no :log-weight")
    return log_weight


@state("set-log-weight")
def set_log_weight(sample: Value, log_weight: Value) -> Value:
    """A sample with another log weight."""
    return _as_sample(sample).assoc(LOG_WEIGHT, log_weight)


@state("add-log-weight")
def add_log_weight(sample: Value, log_weight: Value) -> Value:
    """A sample with this added to its log weight."""
    return set_log_weight(sample, get_log_weight(sample) + log_weight)


@state("get-predicts")
def get_predicts(sample: Value) -> Map:
    """A sample's predicts as a map from label to value, in order. A label's last value wins."""
    return map_of(_pairs(_as_sample(sample).find(PREDICTS, None)))


@state("add-predict")
def add_predict(sample: Value, label: Value, value: Value) -> Value:
    """A sample with one more predict."""
    predicts = realize(_as_sample(sample).find(PREDICTS, None))
    return sample.assoc(PREDICTS, Vector((*predicts, Vector((label, value)))))


@state("clear-predicts")
def clear_predicts(sample: Value) -> Value:
    """A sample with no predicts."""
    return _as_sample(sample).assoc(PREDICTS, Vector())


def _pair(entry: Value) -> tuple[Value, Value]:
    items = realize(entry) if isinstance(entry, Sequential | np.ndarray) else ()
    if len(items) != 2:
        raise LambethError(f"{brief(entry)} is not a pair, such as [value log-weight]")
    return items


def _pairs(entries: Value) -> Iterator[tuple[Value, Value]]:
    return entries.items() if isinstance(entries, Map) else map(_pair, iterate(entries))


def _total_log_weights(pairs: Iterable[tuple[Value, Value]]) -> tuple[dict[Value, float], int]:
    """The log of the total weight of each value's key, and the number of pairs."""
    totals: dict[Value, float] = {}
    count = 0
    for value, log_weight in pairs:
        key = as_key(value)
        earlier = totals.get(key)
        totals[key] = float(log_weight) if earlier is None else log_sum_exp(earlier, log_weight)
        count += 1
    return totals, count


def _collect(f: Value, samples: Iterator[Value]) -> Map:
    totals, count = _total_log_weights((f(sample), get_log_weight(sample)) for sample in samples)
    return Map({key: total - log(count) for key, total in totals.items()})


@inference("collect-by", calls=(0,))
@stat("collect-by", calls=(0,))
def collect_by(f: Value, samples: Value) -> Map:
    """A map from each value of (f sample) to the log of its total weight over the sample count."""
    samples = iterate(samples)
    return _collect(f, samples)


@stat("collect-results")
def collect_results(samples: Value) -> Map:
    """`collect-by` on the samples' results."""
    samples = iterate(samples)
    return _collect(get_result, samples)


@stat("collect-predicts")
def collect_predicts(label: Value, samples: Value) -> Map:
    """`collect-by` on the samples' predicts of one label."""
    samples = iterate(samples)
    return _collect(lambda sample: get_predicts(sample).lookup(label), samples)


def _no_weight() -> LambethError:
    return LambethError("there is nothing to average: no value has a weight above 0")


@stat("empirical-distribution")
def empirical_distribution(weighted: Value) -> Map:
    """A map from value to probability, given [value log-weight] pairs or a map of them."""
    weighted = _pairs(weighted)
    totals, _ = _total_log_weights(weighted)
    top = max(totals.values(), default=-INF)
    if totals and top == -INF:
        raise _no_weight()
    scale = sum(exp(total - top) for total in totals.values())
    return Map({key: exp(total - top) / scale for key, total in totals.items()})


class _Moments(NamedTuple):
    log_weight: Value
    mean: Array
    central: list[Value]
    """The central moments from order 0 up."""
    covariance: Array


def _pool_moments(parts: _Moments, *, outer: bool) -> _Moments:
    """The moments of the whole, from those of its parts stacked along the first dimension."""
    top = np.max(parts.log_weight)
    shares = np.exp(parts.log_weight - top)
    total = shares.sum()

    def average(terms: Array) -> Array:
        return np.tensordot(shares, terms, 1) / total  # type: ignore[no-any-return]

    mean = average(parts.mean)
    offsets = parts.mean - mean
    central = [
        sum(comb(n, k) * average(parts.central[k] * offsets ** (n - k)) for k in range(n + 1))
        for n in range(len(parts.central))
    ]
    covariance = np.zeros(())
    if outer:
        between = np.tensordot(offsets.T * shares / total, offsets, 1)
        covariance = average(parts.covariance) + between
    return _Moments(top + np.log(total), mean, central, covariance)


@np.errstate(all="ignore")
def _moments(pairs: Iterator[tuple[Value, Value]], order: int, *, outer: bool = False) -> _Moments:
    """One pass in batches, each pooled with all before it. Raw moments would lose precision."""
    whole = None
    while batch := [*islice(pairs, _BATCH)]:
        values, log_weights = (floats(Vector(column)) for column in zip(*batch, strict=True))
        if outer and values.ndim > 2:
            raise LambethError("a covariance needs numbers or vectors, not matrices")
        central = [np.full(values.shape, float(k == 0)) for k in range(order + 1)]
        part = _pool_moments(
            _Moments(log_weights, values, central, np.zeros(len(batch))), outer=outer
        )
        if whole is not None:
            if whole.mean.shape != part.mean.shape:
                raise LambethError("the values to be averaged differ in shape")
            log_weights, means, orders, covariances = map(np.array, zip(whole, part, strict=True))
            stacked = _Moments(log_weights, means, list(orders.swapaxes(0, 1)), covariances)
            part = _pool_moments(stacked, outer=outer)
        whole = part
    if whole is None:
        raise _no_weight()
    return whole


def _positive_pairs(weighted: Value) -> Iterator[tuple[Value, Value]]:
    """The pairs that have weight. A value of weight zero may not even be a number."""
    return filter(lambda pair: pair[1] != -INF, _pairs(weighted))


@stat("empirical-expectation", calls=(0,))
def empirical_expectation(f: Value, weighted: Value) -> Value:
    """The weighted mean of (f value), a number or an array, over [value log-weight] pairs."""
    weighted = _positive_pairs(weighted)
    pairs = ((f(value), log_weight) for value, log_weight in weighted)
    return as_value(_moments(pairs, 0).mean, plain=True)


@stat("empirical-mean")
def empirical_mean(weighted: Value) -> Value:
    """The mean of [value log-weight] pairs of numbers or arrays. True counts as 1."""
    weighted = _positive_pairs(weighted)
    return as_value(_moments(weighted, 0).mean, plain=True)


@stat("empirical-variance")
def empirical_variance(weighted: Value) -> Value:
    """The variance of [value log-weight] pairs, element by element."""
    weighted = _positive_pairs(weighted)
    return as_value(_moments(weighted, 2).central[2], plain=True)


@stat("empirical-std")
def empirical_std(weighted: Value) -> Value:
    """The standard deviation of [value log-weight] pairs, element by element."""
    weighted = _positive_pairs(weighted)
    return as_value(np.sqrt(_moments(weighted, 2).central[2]), plain=True)


@stat("empirical-covariance")
def empirical_covariance(weighted: Value) -> Value:
    """The covariance matrix of [vector log-weight] pairs."""
    weighted = _positive_pairs(weighted)
    return as_value(_moments(weighted, 0, outer=True).covariance, plain=True)


@np.errstate(all="ignore")
def _standard_moment(pairs: Iterator[tuple[Value, Value]], order: int) -> Value:
    central = _moments(pairs, order).central
    return as_value(central[order] / central[2] ** (order / 2), plain=True)


@stat("empirical-skew")
def empirical_skew(weighted: Value) -> Value:
    """The third standardised moment of [value log-weight] pairs."""
    weighted = _positive_pairs(weighted)
    return _standard_moment(weighted, 3)


@stat("empirical-kurtosis")
def empirical_kurtosis(weighted: Value) -> Value:
    """The fourth standardised moment of [value log-weight] pairs."""
    weighted = _positive_pairs(weighted)
    return _standard_moment(weighted, 4)


@inference("log-marginal")
def log_marginal(samples: Value) -> float:
    """The log of the samples' mean weight, which for importance sampling estimates the evidence."""
    samples = iterate(samples)
    totals, count = _total_log_weights((None, get_log_weight(sample)) for sample in samples)
    if not count:
        raise LambethError("log-marginal needs at least one sample")
    return totals[None] - log(count)


@inference("stripdown")
def stripdown(sample: Value) -> Map:
    """A sample with only its log weight, result and predicts."""
    kept = (LOG_WEIGHT, RESULT, PREDICTS)
    return map_of(entry for entry in _as_sample(sample).items() if entry[0] in kept)


@inference("drop-invalid")
def drop_invalid(samples: Value) -> Value:
    """The lazy sequence of those samples whose weight is above 0."""
    return lazily(sample for sample in iterate(samples) if get_log_weight(sample) > -INF)


@inference("equalize", effect=Effect.RANDOM)
def equalize(samples: Value) -> Value:
    """Weighted samples as a lazy Markov chain of unweighted ones, each proposed in its turn."""
    return lazily(_chain(iterate(samples), current_run().random.spawn()))


def _chain(samples: Iterator[Value], source: Source) -> Iterator[Value]:
    current, held = None, -INF
    for sample in samples:
        proposed = get_log_weight(sample)
        if proposed - held > log(source.uniform()):
            current, held = set_log_weight(sample, 0.0), proposed
        if current is not None:
            yield current


@inference("rand-roulette", effect=Effect.RANDOM)
def rand_roulette(weights: Value) -> int:
    """An index drawn in proportion to some weights."""
    return Discrete(weights).sample(current_run().random)
