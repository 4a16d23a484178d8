"""Which rows take which features, and the evidence for that with Gaussian weights summed out.

`takings` has a 0 or 1 for each feature and row. In `block_totals` a feature has the number of rows
that it shares with each other one, then its rows' total slopes, then its row of a Cholesky factor.
"""

from __future__ import annotations

from ....stdlib.numeric import INF, lgamma, log, sqrt
from .block_runs import WIDTH
from .chain import Chain

_STRIDE = 3 * WIDTH
_SLOPES, _FACTOR = WIDTH, 2 * WIDTH


def toggle(chain: Chain, row: int, feature: int) -> None:
    rows, columns, totals = chain.side_sizes[0], chain.side_sizes[1], chain.block_totals
    sign, own = 1 - 2 * chain.takings[feature * rows + row], feature * _STRIDE
    chain.takings[feature * rows + row] = 1
    for other in range(chain.table_count):
        totals[own + other] += sign * chain.takings[other * rows + row]
        totals[other * _STRIDE + feature] = totals[own + other]
    for column in range(columns):
        totals[own + _SLOPES + column] += sign * chain.link_slopes[2 * (row * columns + column)]
    chain.takings[feature * rows + row] = int(sign > 0)
    chain.work += (chain.table_count + columns) / 64


def add_feature(chain: Chain) -> None:
    """Add one that no row takes."""
    rows, feature = chain.side_sizes[0], chain.table_count
    chain.table_count += 1
    for row in range(rows):
        chain.takings[feature * rows + row] = 0
    for other in range(feature + 1):
        chain.block_totals[feature * _STRIDE + other] = 0.0
        chain.block_totals[other * _STRIDE + feature] = 0.0
    for column in range(chain.side_sizes[1]):
        chain.block_totals[feature * _STRIDE + _SLOPES + column] = 0.0


def exchange_features(chain: Chain, one: int, other: int) -> None:
    rows, takings, totals = chain.side_sizes[0], chain.takings, chain.block_totals
    for row in range(rows):
        x, y = one * rows + row, other * rows + row
        takings[x], takings[y] = takings[y], takings[x]
    for place in range(chain.table_count + chain.side_sizes[1]):
        at = place if place < chain.table_count else _SLOPES + place - chain.table_count
        x, y = one * _STRIDE + at, other * _STRIDE + at
        totals[x], totals[y] = totals[y], totals[x]
    for feature in range(chain.table_count):
        x, y = feature * _STRIDE + one, feature * _STRIDE + other
        totals[x], totals[y] = totals[y], totals[x]


def log_rate(chain: Chain, feature: int) -> float:
    """The log of how many such columns a buffet expects, for each unit of its concentration."""
    rows, takers = chain.side_sizes[0], chain.block_totals[feature * _STRIDE + feature]
    if takers == 0.0:
        return -INF
    return lgamma(takers) + lgamma(rows - takers + 1.0) - lgamma(rows + 1.0)


def log_evidence(chain: Chain) -> float:
    """It also factors the weights' precision, and leaves their whitened means in `block_values`."""
    totals, means, columns = chain.block_totals, chain.block_values, chain.side_sizes[1]
    noise, prior = -2.0 * chain.link_slopes[1], -2.0 * chain.prior_slopes[1]
    squares, volume = 0.0, 1.0
    for feature in range(chain.table_count):
        own, diagonal = feature * _STRIDE, noise * totals[feature * _STRIDE + feature] + prior
        for column in range(columns):
            means[feature * WIDTH + column] = totals[own + _SLOPES + column]
        for other in range(feature):
            entry, theirs = noise * totals[own + other], other * _STRIDE + _FACTOR
            for earlier in range(other):
                entry -= totals[own + _FACTOR + earlier] * totals[theirs + earlier]
            totals[own + _FACTOR + other] = entry = entry * totals[theirs + other]
            diagonal -= entry * entry
            for column in range(columns):
                means[feature * WIDTH + column] -= entry * means[other * WIDTH + column]
        if not diagonal > 0.0:
            return -INF
        totals[own + _FACTOR + feature] = inverse = 1.0 / sqrt(diagonal)
        volume *= inverse * sqrt(prior)
        for column in range(columns):
            means[feature * WIDTH + column] = mean = inverse * means[feature * WIDTH + column]
            squares += mean * mean
    chain.work += 2.0 + chain.table_count * chain.table_count * (columns + chain.table_count) / 128
    return 0.5 * squares + columns * log(volume)


def draw_weights(chain: Chain) -> None:
    """Put a draw from the weights' conditional in `block_values`."""
    log_evidence(chain)
    totals, weights, features = chain.block_totals, chain.block_values, chain.table_count
    for turn in range(features):
        feature = features - 1 - turn
        for column in range(chain.side_sizes[1]):
            weight = weights[feature * WIDTH + column] + chain.source.normal()
            for later in range(feature + 1, features):
                weight -= (
                    totals[later * _STRIDE + _FACTOR + feature] * weights[later * WIDTH + column]
                )
            weights[feature * WIDTH + column] = (
                weight * totals[feature * _STRIDE + _FACTOR + feature]
            )
