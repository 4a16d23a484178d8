"""Arithmetic on arrays of log weights."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Logs = NDArray[np.float64]


def log_total(log_weights: Logs) -> float:
    top = float(log_weights.max(initial=-np.inf))
    return top if np.isinf(top) else top + float(np.log(np.exp(log_weights - top).sum()))


def normalised(log_weights: Logs) -> NDArray[np.float64]:
    weights: NDArray[np.float64] = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()  # type: ignore[no-any-return]


def effective_size(weights: NDArray[np.float64]) -> float:
    """Kish's effective sample size of normalised weights."""
    return 1 / float(weights @ weights)


def priorities(log_weights: Logs, hits: NDArray[np.int64] | None) -> Logs:
    """What to resample by. Runs that have hit fewer point masses may yet catch up, so each count
    of hits keeps an equal share."""
    if hits is None:
        return log_weights
    logs = log_weights.copy()
    for count in np.unique(hits[logs > -np.inf]):
        logs[hits == count] -= log_total(logs[hits == count])
    return logs


def systematic(weights: NDArray[np.float64], count: int, offset: float) -> NDArray[np.intp]:
    """The ancestors of `count` evenly spaced points, given one uniform draw (Kitagawa, 1996)."""
    edges = np.cumsum(weights)
    points = (np.arange(count) + offset) * (edges[-1] / count)
    # Rounding must not carry the last point past the last particle that has weight.
    return np.asarray(edges.searchsorted(points.clip(max=np.nextafter(edges[-1], 0)), "right"))
