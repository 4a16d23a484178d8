"""Convergence diagnostics: R-hat, effective sample size and Pareto k.

R-hat and the effective sample size follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021),
and the tail shape of weights follows Vehtari, Simpson, Gelman, Yao and Gabry (2024). They are here
in NumPy because importing a library for them takes longer than most inference does.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from math import ceil, erfc, inf, log10, sqrt
from typing import NamedTuple

import numpy as np

from ...stdlib.weights import CACHED_NUMBERS, inner
from .algorithm_output import Answer
from .result_parts import Array

LONGEST_CHAIN = 8192
"""Longer chains are thinned for R-hat, and averaged in blocks for their effective size."""
SHORTEST_CHAIN = 4
HEAVY_TAIL = 0.7
_FEW_LAGS = 24
_WELL_SAMPLED = 10
"""Weights whose greatest value has come up so often are taken to be bounded by it."""


class Mixing(NamedTuple):
    ess: float
    error: float
    """The Monte Carlo standard error of the mean."""
    r_hat: float | None = None


def mixing(chains: Array) -> Mixing | None:
    """The diagnostics of a number, given one row for each chain. None if it never varies."""
    if not chains.min() < chains.max():
        return None
    if chains.shape[1] < SHORTEST_CHAIN:
        return Mixing(len(chains), float(chains.std()) / sqrt(len(chains)))
    # An odd stride cannot fall into step with a chain that alternates.
    stride = ceil(chains.shape[1] / LONGEST_CHAIN) | 1
    halves = _split_chains(chains if stride > 1 else chains.astype(float, copy=False))
    thinned = halves[:, ::stride].astype(float, copy=False)
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        scores = _normal_scores(thinned)
        ordered = np.sort(thinned, axis=None)  # Of so few, this is quicker than `np.median`.
        median = ordered[(thinned.size - 1) // 2] / 2 + ordered[thinned.size // 2] / 2
        folded = _normal_scores(np.abs(thinned - median))
        if stride > 1:
            ess = _long_ess(halves, stride, _scorer(thinned, scores))[0]
            of_mean, variance = _long_ess(halves, stride, lambda draws: draws.astype(float))
        else:
            ess, of_mean, variance = _ess(scores), _ess(halves), float(_variance(halves))
        r_hat = max(_r_hat(scores), _r_hat(folded))
        return Mixing(float(ess), float(np.sqrt(variance / of_mean)), r_hat)


def drift(chains: Array) -> Array:
    """A quick guide to which of many numbers mix worst: the share of each one's variance that lies
    between stretches of the chains. The axes are chain, draw and number."""
    length = max(chains.shape[1] // 8, 1)
    stretches = chains[:, : chains.shape[1] // length * length].reshape(-1, length, chains.shape[2])
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        between = stretches.mean(1).var(0)
        within = stretches[:, :: length // 16 + 1].var(1).mean(0)
        return np.asarray(np.nan_to_num(between / (between + within)))


def _split_chains(chains: Array) -> Array:
    half = chains.shape[1] // 2
    if 2 * half == chains.shape[1] or (len(chains) == 1 and half > LONGEST_CHAIN):
        return chains[:, : 2 * half].reshape(-1, half)
    return np.concatenate([chains[:, :half], chains[:, -half:]])


@cache
def _normal_table() -> tuple[Array, Array]:
    points = np.linspace(-6, 6, 2401)
    return np.array([erfc(-point / sqrt(2)) / 2 for point in points.tolist()]), points


@lru_cache(4)
def _scores_by_rank(size: int) -> Array:
    """The normal scores among so many draws of the ranks 1/2, 1, 3/2 and so on."""
    ranks = np.arange(1, 2 * size + 1) / 2
    return np.asarray(np.interp((ranks - 3 / 8) / (size + 1 / 4), *_normal_table()))


def _normal_scores(draws: Array) -> Array:
    """Tied draws share their mean rank."""
    ordered = draws.ravel()[order := draws.ravel().argsort()]
    edges = np.concatenate(([True], ordered[1:] != ordered[:-1], [True])).nonzero()[0]
    levels = _scores_by_rank(draws.size)[edges[1:] + edges[:-1]]
    scores = np.empty(draws.size)
    scores[order] = levels.repeat(edges[1:] - edges[:-1])
    return scores.reshape(draws.shape)


def _scorer(ranked: Array, scores: Array) -> Callable[[Array], Array]:
    """Gives the normal scores of draws, interpolated between those of some that were ranked."""
    values, first = np.unique(ranked, return_index=True)
    known = scores.reshape(-1)[first]
    knots = np.unique(known.searchsorted(np.linspace(known[0], known[-1], 64)))
    return lambda draws: np.asarray(np.interp(draws, values[knots], known[knots]))


def _long_ess(chains: Array, stride: int, copy: Callable[[Array], Array]) -> tuple[float, float]:
    """The effective size and the variance of a function of long chains, from its means in blocks.

    A few blocks are copied at a time, since an array of them all would cost more than the rest.
    """
    count = chains.shape[1] // stride
    means, within, step = np.empty((len(chains), count)), 0.0, CACHED_NUMBERS // stride + 1
    for chain, row in zip(chains, means, strict=True):
        blocks = chain[: count * stride].reshape(count, stride)
        for first in range(0, count, step):
            part = copy(blocks[first : first + step])
            row[first : first + step] = part.sum(1) / stride
            part -= row[first : first + step, np.newaxis]
            within += inner(part.ravel(), part.ravel())
    between = _variance(means)
    variance = (within + stride * between * (means.size - 1)) / (stride * means.size - 1)
    ess = np.nan_to_num(_ess(means) * variance / between, nan=chains.size)
    return float(min(ess, chains.size * log10(chains.size))), float(variance)


def _r_hat(chains: Array) -> float:
    if (chains == chains[:, :1]).all():
        return 1.0 if chains.min() == chains.max() else inf
    count, length = chains.shape
    means = chains.sum(1) / length
    within = np.square(chains - means[:, None]).sum() / (count * (length - 1))
    return sqrt(1 - 1 / length + _variance(means) / within)


def _variance(numbers: Array) -> np.float64:
    """That of a sample. NumPy's own takes several times as long on a few numbers."""
    return np.square(numbers - numbers.sum() / numbers.size).sum() / (numbers.size - 1)  # type: ignore[no-any-return]


def _autocovariances(centred: Array, lags: int) -> Array:
    """Those of some chains together, at the first so many lags."""
    length = centred.shape[1]
    if lags <= _FEW_LAGS:  # Zeros keep the chains apart in one long row.
        row = np.concatenate([centred, np.zeros((len(centred), lags))], axis=1).ravel()
        return np.asarray(np.correlate(row, row[: 1 - lags]) / centred.size)
    spectrum = np.fft.rfft(centred, 1 << (2 * length - 1).bit_length())
    sums: Array = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(0))
    return sums[:lags] / centred.size


def _ess(chains: Array) -> float:
    """The draws over their autocorrelation time, by Geyer's initial monotone sequence."""
    length, means = chains.shape[1], chains.sum(1) / chains.shape[1]
    if length < 2:
        return float(chains.size)
    for lags in (min(_FEW_LAGS, length), length):  # In a good chain the sequence soon ends.
        covariances = _autocovariances(chains - means[:, None], lags)
        total = covariances[0] + _variance(means)
        if not 0 < total < inf:
            return float(chains.size)
        correlations = 1 - (covariances[0] * length / (length - 1) - covariances) / total
        correlations[0] = 1
        pairs = correlations[: lags // 2 * 2].reshape(-1, 2).sum(1)
        if (ends := pairs <= 0).any():
            break
    ends[-1] = True
    stop = int(ends.argmax())
    time = 2 * np.minimum.accumulate(pairs[:stop]).sum() - 1 + max(correlations[2 * stop], 0)
    return float(chains.size / max(time, 1 / log10(chains.size)))


def pareto_k(log_weights: Array) -> float | None:
    """The Pareto shape of the weights' upper tail; from 0.5 their variance is infinite.

    None if there are too few weights to tell, or a quarter of the tail ties with its lowest.
    """
    if (top := _upper_tail(log_weights)) is None:
        return None
    weights = np.exp(np.maximum(top - top[-1], -600))
    excess = weights[1:] - weights[0]
    if excess[(len(excess) + 2) // 4 - 1] > 0:
        return fit_pareto(excess)[0]
    return None if top[(len(excess) + 2) // 4] == top[0] else inf


def untied_pareto_k(log_weights: Array) -> float | None:
    """Pareto k, or None if most of the tail is repeated weights, which no density fits."""
    top = _upper_tail(log_weights)
    tied = top is None or np.count_nonzero(np.diff(top) > 1e-9) < len(top) / 2
    return None if tied else pareto_k(log_weights)


def is_heavy_tailed(log_weights: Array) -> bool:
    """Whether a few weights may decide an estimate."""
    shape, top = pareto_k(log_weights), _upper_tail(log_weights)
    if shape is None or top is None or top[-1] - top[-_WELL_SAMPLED] < 1e-9:
        return False
    # Where the tail is a power law, Hill's estimate is twice as precise, and settles close calls.
    hill = float(top[1:].mean() - top[0])
    return shape > HEAVY_TAIL or (shape > 0.5 and hill > HEAVY_TAIL + 0.05)


def _upper_tail(log_weights: Array) -> Array | None:
    """The tail of some log weights in order, after the largest that is not in it."""
    size = min(len(log_weights) // 5, int(3 * sqrt(len(log_weights))))
    if size < 20:
        return None
    if len(log_weights) > CACHED_NUMBERS:  # The tail of a part is a floor under that of the whole.
        floor = np.partition(log_weights[::16], -size - 1)[-size - 1]
        log_weights = log_weights[log_weights >= floor]
    top = np.sort(np.partition(log_weights, -size - 1)[-size - 1 :])
    return top if top[0] > -inf else None


def note_tail(answer: Answer, shapes: list[float]) -> None:
    """Record the median of each sweep's worst Pareto k. A sweep that had none gives -inf."""
    if shapes and (typical := sorted(shapes)[len(shapes) // 2]) > -inf:
        answer.statistics["pareto_k"] = typical


def fit_pareto(excess: Array) -> tuple[float, float]:
    """The shape and scale of a generalised Pareto, fitted to sorted values as by Zhang and Stephens
    (2009). The shape is shrunk a little towards 0.5."""
    size = len(excess)
    points = 30 + int(sqrt(size))
    spread = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    rates = 1 / excess[-1] + spread / (3 * excess[int(size / 4 + 0.5) - 1])
    rates = rates[rates != 0]  # Tied values can put a point of the grid there.
    shapes = np.log1p(-rates[:, None] * excess).mean(1)
    fits = size * (np.log(-rates / shapes) - shapes - 1)
    rate = np.average(rates, weights=np.exp(fits - fits.max()))
    shape = np.log1p(-rate * excess).mean()
    return float((shape * size + 5) / (size + 10)), float(-shape / rate)
