"""Sweeps of a linear-Gaussian buffet with its weights summed out (Griffiths and Ghahramani, 2011).

A sweep moves the features of `feature_matrix.py`, which are in no order. Then they are sorted as a
buffet meets them, the weights are drawn from their conditional, and the run is taken if its density
has changed just as the surrogate's has.
"""

from __future__ import annotations

from ....stdlib.numeric import INF, exp, lgamma, log
from .block_runs import SERVED, WIDTH, run_blocks, tables_of, weigh_links
from .chain import Chain
from .feature_matrix import (
    add_feature,
    draw_weights,
    exchange_features,
    log_evidence,
    log_rate,
    toggle,
)
from .replay import accept, end_run, passes

MOVES_A_ROW = 12
NOTHING, ANOTHER, PATTERNS = 0b0000, 0b1100, 16
"""A pattern is a truth table, which gives a column from two others."""


def _pattern_at(chain: Chain, pattern: int, one: int, other: int, row: int) -> int:
    if pattern == NOTHING:
        return 0
    rows = chain.side_sizes[0]
    x, y = chain.takings[one * rows + row], chain.takings[other * rows + row]
    return pattern >> 2 * x + y & 1


def _consider_toggles(chain: Chain, feature: int, count: int, second: int) -> None:
    """Propose to toggle a feature in the first rows of `order`, and a second if that is not -1."""
    gain = -chain.feature_evidence
    for turn in range(2):
        for which in range(1 + int(second >= 0)):
            column = feature if which == 0 else second
            gain -= log_rate(chain, column)
            for place in range(count):
                toggle(chain, chain.order[place], column)
            gain += log_rate(chain, column)
        if turn == 0 and gain > -INF:
            evidence = log_evidence(chain)
            if passes(chain, gain + evidence):
                chain.feature_evidence = evidence
                return


def _change_row(chain: Chain) -> None:
    """Toggle one or two of a row's features."""
    source, features = chain.source, chain.table_count
    chain.order[0], feature = source.below(chain.side_sizes[0]), source.below(features)
    second = source.below(2 * features)
    _consider_toggles(
        chain, feature, 1, second if (second < features) & (second != feature) else -1
    )


def _change_column(chain: Chain) -> None:
    """Toggle a feature wherever a pattern of the others holds, which undoes itself. That leads out
    of the modes in which one feature is a sum or a difference of the true ones."""
    source, features, count = chain.source, chain.table_count, 0
    feature, one, other = source.below(features), source.below(features), source.below(features)
    pattern = source.below(PATTERNS) if source.uniform() < 0.5 else ANOTHER
    for row in range(chain.side_sizes[0]):
        is_all = (one == feature) | (other == feature)
        if is_all or _pattern_at(chain, pattern, one, other, row) == 1:
            chain.order[count], count = row, count + 1
    _consider_toggles(chain, feature, count, -1)


def _log_chance_of_misses(rows: int, misses: int) -> float:
    """That of one set of rows. It has at least m of them with the chance 1 / (m + 1)."""
    ways = lgamma(rows + 1.0) - lgamma(misses + 1.0) - lgamma(rows - misses + 1.0)
    return -log((misses + 1.0) * (misses + 2.0)) - ways


def _fold(chain: Chain, feature: int, one: int, other: int, folds: int) -> float:
    """Toggle so many of two features in the rows of a third, which undoes itself. Returns the gain
    in their log rates. So one move leads from a + b, -a and -b to a and b."""
    rows, gain = chain.side_sizes[0], 0.0
    for which in range(folds):
        column = one if which == 0 else other
        gain -= log_rate(chain, column)
        for row in range(rows):
            if chain.takings[feature * rows + row] == 1:
                toggle(chain, row, column)
        gain += log_rate(chain, column)
    return gain


def _add_or_remove(chain: Chain, alpha: float) -> None:
    """Propose a feature that misses a pattern of the others in a few rows, or the way back."""
    source, rows, adds = chain.source, chain.side_sizes[0], chain.source.below(2) == 1
    others = chain.table_count - int(not adds)
    if not 0 <= others < WIDTH:
        return
    pattern = source.below(PATTERNS) if (others > 0) & (source.uniform() < 0.7) else NOTHING
    one, other, misses = source.below(max(others, 1)), source.below(max(others, 1)), 0
    folds = source.below(3) if (pattern != NOTHING) & (one != other) else 0
    if adds:
        misses = int(min(1.0 / (1.0 - source.uniform()), rows + 2.0)) - 1
        if misses > rows:
            return
        add_feature(chain)
        left = misses
        for row in range(rows):
            is_missed = left > 0 and source.below(rows - row) < left
            left -= int(is_missed)
            if _pattern_at(chain, pattern, one, other, row) != int(is_missed):
                toggle(chain, row, others)
        gain = _fold(chain, others, one, other, folds)
    else:
        exchange_features(chain, source.below(others + 1), others)
        gain = _fold(chain, others, one, other, folds)
        for row in range(rows):
            misses += (
                _pattern_at(chain, pattern, one, other, row) ^ chain.takings[others * rows + row]
            )
    odds = log(alpha / (others + 1)) + log_rate(chain, others) - _log_chance_of_misses(rows, misses)
    chain.table_count, gain = others + int(adds), gain + (odds if adds else -odds)
    evidence = log_evidence(chain) if gain > -INF else 0.0
    if passes(chain, evidence - chain.feature_evidence + gain):
        chain.feature_evidence = evidence
    else:
        chain.table_count = others + 1
        _fold(chain, others, one, other, folds)
        chain.table_count = others + int(not adds)


def _first_row(chain: Chain, feature: int) -> int:
    row = 0
    while chain.takings[feature * chain.side_sizes[0] + row] == 0:
        row += 1
    return row


def _write_buffet(chain: Chain) -> None:
    """Sort the features by their first rows, with ties at random, and list the run's choices."""
    rows, features, written, met = chain.side_sizes[0], chain.table_count, 0, 0
    for feature in range(features):
        exchange_features(chain, feature, feature + chain.source.below(features - feature))
    for feature in range(1, features):
        place = feature
        while place > 0 and _first_row(chain, place) < _first_row(chain, place - 1):
            exchange_features(chain, place, place - 1)
            place -= 1
    for row in range(rows):
        for feature in range(met):
            chain.flips[written + feature] = chain.takings[feature * rows + row]
        written, chain.seats[row] = written + met, 0
        while met < features and chain.takings[met * rows + row] == 1:
            met, chain.seats[row] = met + 1, chain.seats[row] + 1


def _read_buffet(chain: Chain) -> float:
    """Take the features from the present run, and return the concentration, or else 0."""
    rows, row, flips, alpha = chain.side_sizes[0], 0, 0, 0.0
    for at in range(chain.count):
        pause, value = chain.pauses[at], chain.values[at]
        if chain.sites[at] == chain.count_site:
            if row == rows or not chain.is_int(value):
                return 0.0
            if row == 0:
                alpha = exp(
                    chain.score(pause, chain.from_int(1)) - chain.score(pause, chain.from_int(0))
                )
            chain.seats[row], row = chain.int_of(value), row + 1
        elif chain.sites[at] == chain.flip_site:
            if flips == len(chain.flips) or chain.count_labels(pause) != 2:
                return 0.0
            chain.flips[flips], flips = (
                int(chain.is_same(value, chain.label_at(pause, 1))),
                flips + 1,
            )
    if row < rows:
        return 0.0
    chain.table_count, read = 0, 0
    for row in range(rows):
        met = chain.table_count
        if not 0 <= chain.seats[row] <= WIDTH - met:
            return 0.0
        for _ in range(chain.seats[row]):
            add_feature(chain)
        for feature in range(chain.table_count):
            if feature >= met or chain.flips[read + feature] == 1:
                toggle(chain, row, feature)
        read += met
    return alpha if read == flips else 0.0


def _error(chain: Chain, start: int, stop: int, alpha: float) -> float:
    """The log density of some entries less the surrogate's, or NaN if they have other weights."""
    rows, columns, error, ordinal = chain.side_sizes[0], chain.side_sizes[1], 0.0, 0
    for at in range(start, stop):
        error += chain.power * chain.weights[at]
        if chain.sites[at] != chain.block_site:
            error += chain.scores[at]
            continue
        feature, column = tables_of(chain, chain.pauses[at], ordinal, columns)
        x, ordinal = chain.float_of(chain.values[at]), ordinal + 1
        misfit = chain.scores[at] - x * x * chain.prior_slopes[1] - chain.prior_slopes[3]
        if not (
            (0 <= feature < chain.table_count) & (0 <= column < columns) & (abs(misfit) < 1e-6)
        ):
            return INF - INF
        chain.block_values[feature * WIDTH + column] = x
    for feature in range(chain.table_count):
        error -= log(alpha) + log_rate(chain, feature)
    for row in range(rows):
        error += lgamma(chain.seats[row] + 1.0)
        for column in range(columns):
            mean = 0.0
            for feature in range(chain.table_count):
                mean += (
                    chain.takings[feature * rows + row]
                    * chain.block_values[feature * WIDTH + column]
                )
            error -= mean * (
                chain.link_slopes[2 * (row * columns + column)] + mean * chain.link_slopes[1]
            )
    return error if ordinal == chain.table_count * columns else INF - INF


def move_features(chain: Chain, _: int) -> bool:
    """Move the features many times, and draw all their weights."""
    source, rows, columns = chain.source, chain.side_sizes[0], chain.side_sizes[1]
    # The probes have one feature, which every row takes.
    for row in range(rows):
        chain.seats[row], chain.flips[row] = int(row == 0), 1
    if not weigh_links(chain, columns):
        return False
    alpha = _read_buffet(chain)
    if not (alpha > 0.0) & (chain.link_slopes[1] < 0.0):
        return False
    before, chain.feature_evidence = _error(chain, 0, chain.count + 1, alpha), log_evidence(chain)
    if not abs(before + chain.feature_evidence) < INF:
        return False
    for _ in range(MOVES_A_ROW * rows):
        way = source.uniform()
        if way < 0.25:
            _add_or_remove(chain, alpha)
        elif (chain.table_count > 0) & (way < 0.35):
            _change_column(chain)
        elif chain.table_count > 0:
            _change_row(chain)
    _write_buffet(chain)
    draw_weights(chain)
    end = run_blocks(chain, SERVED, 0, columns)
    if chain.is_same(end, chain.nothing) or not abs(end_run(chain, end)) < 1e299:
        return False
    after = _error(chain, chain.room, chain.room + chain.made, alpha)
    return abs(after - before) < 1e-6 + 1e-9 * abs(before) and accept(chain)
