"""Sweeps of a relational model with its blocks' floats summed out (Kemp et al., 2006).

A sweep works on a surrogate: a partition, and each block's totals over its links. Then the floats
are drawn from their conditionals, and the run is taken if its density has changed just as the
surrogate's has. `block_runs.py` has the terms.
"""

from __future__ import annotations

from ....stdlib.distributions.continuous import Beta
from ....stdlib.distributions.positive import Gamma
from ....stdlib.numeric import INF, exp, lgamma, log, sqrt
from .block_runs import (
    SERVED,
    UNLINKED,
    WIDTH,
    log_mass,
    read_restaurant,
    run_blocks,
    statistics_of,
    tables_of,
    weigh_links,
)
from .chain import LINE, POSITIVE, Chain
from .matching import NO_KEY
from .partitions import concentration
from .replay import accept, edit, end_run, passes

UNSEATED = -1
INNER_MOVES = 5


def _draw_float(chain: Chain, block: int) -> float:
    first = chain.block_totals[3 * block] + chain.prior_slopes[0]
    second = chain.block_totals[3 * block + 1] + chain.prior_slopes[1]
    if chain.supports[chain.block_site] == LINE:
        return -0.5 * first / second + chain.source.normal() / sqrt(-2.0 * second)
    if chain.supports[chain.block_site] == POSITIVE:
        return Gamma.draw(chain.source, first + 1.0, -second)
    return Beta.draw(chain.source, first + 1.0, second + 1.0)


def _add_link(chain: Chain, link: int, sign: float) -> None:
    row, column = chain.seats[chain.link_ends[2 * link]], chain.seats[chain.link_ends[2 * link + 1]]
    if min(row, column) != UNSEATED:
        is_turned = chain.is_symmetric & (row > column)
        at, totals = (
            3 * (column * WIDTH + row if is_turned else row * WIDTH + column),
            chain.block_totals,
        )
        totals[at] += sign * chain.link_slopes[2 * link]
        totals[at + 1] += sign * chain.link_slopes[2 * link + 1]
        totals[at + 2] += sign


def _seat(chain: Chain, customer: int, table: int) -> None:
    """Seat a customer who has no table, or with `UNSEATED` take one from a table."""
    old, sign = chain.seats[customer], -1.0 if table == UNSEATED else 1.0
    chain.seats[customer] = max(old, table)
    for place in range(chain.link_starts[customer], chain.link_starts[customer + 1]):
        _add_link(chain, chain.own_links[place], sign)
    chain.table_weights[max(old, table)] += sign
    chain.seats[customer], chain.table_count = table, max(chain.table_count, table + 1)
    chain.work += (chain.link_starts[customer + 1] - chain.link_starts[customer]) / 24


def _log_evidence(chain: Chain, table: int) -> float:
    """That of the blocks in a table's row and column."""
    total, totals = 0.0, chain.block_totals
    for turn in range(2 * chain.table_count):
        other = turn >> 1
        at = 3 * (table * WIDTH + other if turn & 1 == 0 else other * WIDTH + table)
        if (totals[at + 2] > 0.0) & (turn != 2 * table):
            total += log_mass(chain, totals[at], totals[at + 1]) - chain.prior_slopes[2]
    chain.work += chain.table_count
    return total


def _seat_and_weigh(chain: Chain, customer: int, table: int, alpha: float) -> float:
    """Seat a customer, and return how much that adds to the surrogate's log density."""
    size, before = chain.table_weights[table], _log_evidence(chain, table)
    _seat(chain, customer, table)
    return log(size if size > 0.0 else alpha) + _log_evidence(chain, table) - before


def _log_weight(chain: Chain, customer: int, table: int, alpha: float) -> float:
    gain = _seat_and_weigh(chain, customer, table, alpha)
    _seat(chain, customer, UNSEATED)
    return gain


def _empty_table(chain: Chain) -> int:
    table = 0
    while table < WIDTH and chain.table_weights[table] > 0.0:
        table += 1
    return table


def _reseat(chain: Chain, customer: int, alpha: float) -> None:
    """Draw a customer's table given the others."""
    best, top = chain.seats[customer], -INF
    _seat(chain, customer, UNSEATED)
    empty = _empty_table(chain)
    for table in range(min(max(chain.table_count, empty + 1), WIDTH)):
        if (chain.table_weights[table] > 0.0) | (table == empty):
            gumbel = -log(-log(chain.source.uniform()))
            weight = _log_weight(chain, customer, table, alpha) + gumbel
            if weight > top:
                best, top = table, weight
    _seat(chain, customer, best)


def _split_or_merge(chain: Chain, first: int, count: int, alpha: float) -> None:
    """Pick two customers, and seat the others of their tables in turn beside one or the other. That
    gives the odds of two tables against one (Dahl and Newcomb, 2022)."""
    source, members, size = chain.source, chain.order, 2
    stayer = source.below(count)
    members[0], members[1] = first + stayer, first + (stayer + 1 + source.below(count - 1)) % count
    home, away = chain.seats[members[0]], chain.seats[members[1]]
    splits = home == away
    away = _empty_table(chain) if splits else away
    if away == WIDTH:
        return
    for customer in range(first, first + count):
        is_third = (customer != members[0]) & (customer != members[1])
        if is_third & ((chain.seats[customer] == home) | (chain.seats[customer] == away)):
            place = 2 + source.below(size - 1)
            members[size] = members[place]
            members[place], size = customer, size + 1
    log_odds, tables = 0.0, chain.ordinals
    for place in range(size):
        tables[place] = chain.seats[members[place]]
        _seat(chain, members[place], UNSEATED)
    for place in range(size):
        log_odds -= _seat_and_weigh(chain, members[place], home, alpha)
    for place in range(size):
        _seat(chain, members[place], UNSEATED)
    for place in range(2):
        tables[place] = home if place == 0 else away
        log_odds += _seat_and_weigh(chain, members[place], tables[place], alpha)
    for place in range(2, size):
        here = _log_weight(chain, members[place], home, alpha)
        there = _log_weight(chain, members[place], away, alpha)
        either = max(here, there) + log(1.0 + exp(-abs(here - there)))
        if splits:
            tables[place] = home if source.uniform() < exp(here - either) else away
        _seat(chain, members[place], tables[place])
        log_odds += either
    if passes(chain, log_odds if splits else -log_odds) != splits:
        for place in range(size):
            _seat(chain, members[place], UNSEATED)
            _seat(chain, members[place], home)


def _count_blocks(chain: Chain, first: int, count: int) -> None:
    for row in range(min(chain.table_count, WIDTH)):
        for at in range(3 * row * WIDTH, 3 * (row * WIDTH + chain.table_count)):
            chain.block_totals[at] = 0.0
    for link in range(chain.link_count):
        if chain.link_ends[2 * link] != UNLINKED:
            _add_link(chain, link, 1.0)
    for table in range(WIDTH):
        chain.table_weights[table] = 0.0
    for customer in range(first, first + count):
        chain.table_weights[chain.seats[customer]] += 1.0


def _error(chain: Chain, start: int, stop: int, columns: int, alpha: float) -> float:
    """The log density of some entries less the surrogate's, or NaN if a float has another prior."""
    error, ordinal = 0.0, 0
    for table in range(chain.table_count):
        if chain.table_weights[table] > 0.0:
            error -= log(alpha) + lgamma(chain.table_weights[table])
    for at in range(start, stop):
        error += chain.power * chain.weights[at]
        if chain.sites[at] != chain.block_site:
            error += chain.scores[at]
            continue
        row, column = tables_of(chain, chain.pauses[at], ordinal, columns)
        if (min(row, column) < 0) | (max(row, column) >= chain.table_count):
            return INF - INF
        first, second = statistics_of(chain, chain.float_of(chain.values[at]))
        place, ordinal = 3 * (row * WIDTH + column), ordinal + 1
        error -= first * chain.block_totals[place] + second * chain.block_totals[place + 1]
        prior = first * chain.prior_slopes[0] + second * chain.prior_slopes[1]
        if not abs(chain.scores[at] - prior - chain.prior_slopes[3]) < 1e-6:
            return INF - INF
    return error


def _first_customer(chain: Chain, side: int) -> int:
    return side * chain.side_sizes[0] * int(chain.side_sets[0] != chain.side_sets[1])


def _renumber(chain: Chain, first: int, count: int) -> int:
    """Edit the seating, with the tables numbered by their first customers, and count them."""
    tables = 0
    for table in range(chain.table_count):
        chain.numbers[table] = NO_KEY
    for customer in range(count):
        table = chain.seats[first + customer]
        if chain.numbers[table] == NO_KEY:
            chain.numbers[table], tables = tables, tables + 1
        chain.seats[first + customer] = chain.numbers[table]
        if chain.customers[customer] >= 0:
            edit(chain, chain.customers[customer], chain.from_int(chain.numbers[table]))
    return tables


def seat_related(chain: Chain, side: int) -> bool:
    """Reseat one side's customers, split and merge their tables, and draw every block's float."""
    source, columns, chain.table_count = chain.source, 0, 0
    for turn in range(2):
        read = side if turn == 1 else 1 - side
        tables = read_restaurant(chain, read)
        if not 0 < tables <= WIDTH or chain.customer_count != chain.side_sizes[read]:
            return False
        for customer in range(chain.customer_count):
            chain.seats[_first_customer(chain, read) + customer] = chain.labels[customer]
        columns, chain.table_count = (
            tables if read == 1 else columns,
            max(chain.table_count, tables),
        )
    first, count, alpha = _first_customer(chain, side), chain.customer_count, concentration(chain)
    if not weigh_links(chain, columns):
        return False
    for at in range(len(chain.block_totals)):
        chain.block_totals[at] = 0.0
    _count_blocks(chain, first, count)
    before = _error(chain, 0, chain.count + 1, columns, alpha)
    if not abs(before) < INF:
        return False
    for _ in range(INNER_MOVES):
        if source.uniform() < 0.4:
            backwards = source.below(2) == 1
            for turn in range(count):
                _reseat(chain, first + (count - 1 - turn if backwards else turn), alpha)
        else:
            _split_or_merge(chain, first, count, alpha)
    tables = _renumber(chain, first, count)
    columns = tables if first == _first_customer(chain, 1) else columns
    _count_blocks(chain, first, count)
    for row in range(chain.table_count):
        for block in range(row * WIDTH, row * WIDTH + chain.table_count):
            if (
                not abs(
                    log_mass(
                        chain, chain.block_totals[3 * block], chain.block_totals[3 * block + 1]
                    )
                )
                < INF
            ):
                return False
            chain.block_values[block] = _draw_float(chain, block)
    end = run_blocks(chain, SERVED, 0, columns)
    if chain.is_same(end, chain.nothing) or not abs(end_run(chain, end)) < 1e299:
        return False
    after = _error(chain, chain.room, chain.room + chain.made, columns, alpha)
    return abs(after - before) < 1e-6 + 1e-9 * abs(before) and accept(chain)
