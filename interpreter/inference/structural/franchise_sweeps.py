"""Sweeps of a franchise by direct assignment of dishes to items (Teh et al., 2006, section 5.3).

They draw the dishes' popularities, move the items with the tables summed out, and draw the tables.
That is reversible, so one run accepts or rejects it all, as in `mixture_sweeps.py`.
"""

from __future__ import annotations

from ....stdlib.distributions.continuous import Beta
from ....stdlib.distributions.positive import Gamma
from ....stdlib.numeric import INF
from .chain import Chain
from .franchise_seating import (
    GROUPED,
    MOST_DISHES,
    ROW,
    branch_of,
    count_item,
    draw_tables,
    log_seating,
)
from .mixture_runs import SEATED, read_mixture, serve
from .mixture_sweeps import (
    SPARES,
    count_customers,
    draw_spare,
    make_spare,
    number_tables,
    offer_spares,
    replace_spare,
    score_tables,
)
from .replay import accept

INNER_MOVES = 40


def _leave_to_spares(chain: Chain, popularity: float) -> None:
    """The dishes that nobody has share what popularity the others leave."""
    chain.popularities[MOST_DISHES] = popularity
    for spare in range(SPARES):
        chain.popularities[chain.spares[spare]] = popularity / SPARES


def _draw_popularities(chain: Chain) -> None:
    total = rest = Gamma.draw(chain.source, chain.concentrations[1], 1.0)
    for dish in range(chain.table_count):
        orders = chain.order_counts[dish]
        chain.popularities[dish] = Gamma.draw(chain.source, orders, 1.0) if orders > 0.0 else 0.0
        total += chain.popularities[dish]
    for dish in range(chain.table_count):
        chain.popularities[dish] /= total
    _leave_to_spares(chain, rest / total)


def _chance_of(chain: Chain, item: int, dish: int, is_followed: bool) -> float:
    """That of an item's dish given the others, and of the next item's if that depends on it."""
    counts, alpha, branch = (
        chain.branch_counts,
        chain.concentrations[0],
        branch_of(chain, item, dish),
    )
    chance = counts[branch * ROW + dish] + alpha * chain.popularities[dish]
    room = counts[branch * ROW + MOST_DISHES] + alpha
    if is_followed:
        later, stays = chain.labels[item + 1], 1.0 if branch == dish else 0.0
        alike = counts[dish * ROW + later] + (stays if later == dish else 0.0)
        chance *= alike + alpha * chain.popularities[later]
        room *= counts[dish * ROW + MOST_DISHES] + stays + alpha
    return chance / room


def _reassign(chain: Chain, item: int) -> None:
    """Draw an item's dish given the others."""
    count, weights, totals = chain.customer_count, chain.table_weights, chain.table_fits
    old, total, new = chain.labels[item], 0.0, 0
    linked = 2 if (chain.branching != GROUPED) & (item + 1 < count) else 1
    for each in range(item, item + linked):
        count_item(chain, each, -1.0)
    weights[old] -= 1.0
    if weights[old] == 0.0:
        make_spare(chain, old)
        _leave_to_spares(chain, chain.popularities[MOST_DISHES] + chain.popularities[old])
    for dish in range(chain.table_count):
        if weights[dish] > 0.0:
            total += chain.likelihoods[dish * count + item] * _chance_of(
                chain, item, dish, linked == 2
            )
        totals[dish] = total
    point = chain.source.uniform() * total
    for dish in range(chain.table_count - 1):
        new += totals[dish] < point
    chain.labels[item] = new = new if total > 0.0 else old
    weights[new] += 1.0
    for each in range(item, item + linked):
        count_item(chain, each, 1.0)
    for spare in range(SPARES):
        if chain.spares[spare] == new:
            rest, share = (
                chain.popularities[MOST_DISHES],
                Beta.draw(chain.source, 1.0, chain.concentrations[1]),
            )
            weights[new], chain.popularities[new] = 1.0, share * rest
            draw_spare(chain, spare)
            _leave_to_spares(chain, (1.0 - share) * rest)


def _log_fit(chain: Chain) -> float:
    """The log prior density of the dishes that are had, and the items' log likelihood."""
    total, count = 0.0, chain.customer_count
    for dish in range(chain.table_count):
        total += chain.table_priors[dish] if chain.table_weights[dish] > 0.0 else 0.0
    for item in range(count):
        total += chain.power * chain.item_logs[chain.labels[item] * count + item]
    return total


def assign_all(chain: Chain, index_set: int) -> bool:
    """Give every item a dish several times, and then a table."""
    if not read_mixture(chain, index_set):
        return False
    source, count = chain.source, chain.customer_count
    count_customers(chain)
    score_tables(chain)
    before, orders = _log_fit(chain) + log_seating(chain), chain.order_count
    if not abs(before) < INF:
        return False
    offer_spares(chain)
    _draw_popularities(chain)
    for _ in range(INNER_MOVES):
        way = source.uniform()
        if way < 0.55:
            backwards = source.below(2) == 1
            for turn in range(count):
                _reassign(chain, count - 1 - turn if backwards else turn)
                if chain.table_count >= MOST_DISHES:
                    return False
            chain.work += count * (2 + chain.table_count) / 12
        elif way < 0.85:
            draw_tables(chain, False)
            _draw_popularities(chain)
            chain.work += count / 8
        else:
            replace_spare(chain)
            _leave_to_spares(chain, chain.popularities[MOST_DISHES])
    for spare in range(SPARES):
        chain.table_weights[chain.spares[spare]] = 0.0
    draw_tables(chain, True)
    gain = _log_fit(chain) + log_seating(chain) - before
    number_tables(chain)
    if not (gain > -INF) & (chain.table_count <= MOST_DISHES // 2 + 1):
        return False
    for order in range(chain.order_count):
        chain.orders[order] = chain.numbers[chain.orders[order]]
    chain.growth = chain.order_count - orders
    error = serve(chain, SEATED, False, True) - gain
    return abs(error) < 1e-6 * (1.0 + abs(gain)) and accept(chain)
