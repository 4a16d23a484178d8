"""The prior of a mixture's partition in its surrogate (Gnedin and Pitman, 2006).

A customer joins a table in proportion to its size less a discount, or opens one with a weight that
depends on their number. That describes a Pitman-Yor restaurant, and also a finite mixture whose
size and symmetric Dirichlet shares are summed out (Miller and Harrison, 2018).
"""

from __future__ import annotations

from ....stdlib.distributions.log_densities import gamma_density
from ....stdlib.distributions.sampling import draw_log_gamma
from ....stdlib.numeric import INF, TINY, exp, lgamma, log
from .chain import Chain, Held

MOST_COMPONENTS = 128
_NEGLIGIBLE = 40.0


def _opening_odds(chain: Chain, pause: Held) -> float:
    return exp(chain.score(pause, chain.from_int(1)) - chain.score(pause, chain.from_int(0)))


def concentration(chain: Chain) -> float:
    """That of a restaurant with no discount."""
    return _opening_odds(chain, chain.pauses[chain.customers[1]])


def read_discount(chain: Chain) -> None:
    """Find a restaurant's two parameters, from the odds of its second and third customers."""
    second, zero = chain.pauses[chain.customers[1]], chain.from_int(0)
    odds, third, discount = concentration(chain), chain.resume(second, zero), 0.0
    while not chain.has_ended(third) and chain.site_of(third) != chain.site_of(second):
        third = chain.resume(third, chain.draw(third))
    if not chain.has_ended(third) and 0.0 < _opening_odds(chain, third) < odds:
        discount = 1.0 - 1.0 / (odds / _opening_odds(chain, third) - 1.0)
    chain.discount = discount if 1e-9 < discount < 1.0 else 0.0
    chain.strength = odds * (1.0 - chain.discount) - chain.discount


def _score_size(chain: Chain, size: int) -> float:
    length = chain.from_int(size - chain.extras[chain.index_set])
    return chain.score(chain.pauses[chain.first_entry], length)


def fewest_components(chain: Chain) -> int:
    """The fewest that are possible and have shares that can differ."""
    size = 2
    while size < MOST_COMPONENTS and not _score_size(chain, size) > -INF:
        size += 1
    return size


def weigh_sizes(chain: Chain) -> None:
    """Fill in the part of each size's log weight that is the same for any number of tables."""
    for size in range(1, MOST_COMPONENTS):
        total, weight = -chain.discount * size, _score_size(chain, size) + lgamma(size + 1.0)
        chain.size_logs[size] = weight + lgamma(total) - lgamma(total + chain.customer_count)
        chain.table_logs[size] = INF


def _log_size_weight(chain: Chain, size: int, tables: int) -> float:
    return chain.size_logs[size] - lgamma(size - tables + 1.0)


def _log_ways(chain: Chain, tables: int) -> float:
    """The log of the total weight of the sizes that have room for so many tables."""
    if tables >= MOST_COMPONENTS:
        return -INF
    if chain.table_logs[tables] == INF:
        total = -INF
        for size in range(tables, MOST_COMPONENTS):
            term = _log_size_weight(chain, size, tables)
            if term > total - _NEGLIGIBLE:
                total = max(total, term) + log(1.0 + exp(-abs(total - term)))
        chain.table_logs[tables] = total
    return chain.table_logs[tables]


def opening(chain: Chain, tables: int) -> float:
    """The weight of a new table beside so many."""
    if chain.is_finite:
        return -chain.discount * exp(_log_ways(chain, tables + 1) - _log_ways(chain, tables))
    return chain.strength + chain.discount * tables


def draw_size(chain: Chain, tables: int) -> int:
    """The number of components, given how many have any customers."""
    left, total = chain.source.uniform(), _log_ways(chain, tables)
    for size in range(tables, MOST_COMPONENTS):
        left -= exp(_log_size_weight(chain, size, tables) - total)
        if left <= 0.0:
            return size
    return tables


def draw_shares(chain: Chain) -> None:
    """Draw the components' shares, given the sizes of the tables in `table_order`."""
    shares, size, total = chain.portions, chain.component_count, 0.0
    for component in range(size):
        shares[component] = -chain.discount
    for order in range(chain.table_count):
        shares[chain.components[order]] += chain.table_weights[chain.table_order[order]]
    for component in range(size):
        shares[component] = exp(draw_log_gamma(chain.source, shares[component]))
        total += shares[component]
    for component in range(size):
        shares[component] = max(shares[component] / total, TINY)
    chain.table_shares = chain.from_shares(size)


def log_partition(chain: Chain) -> float:
    """The log prior density of the tables in `table_order`, with any size and shares."""
    tables, discount, total = chain.table_count, chain.discount, 0.0
    if chain.is_finite:
        rate = -discount * chain.component_count
        total = _score_size(chain, chain.component_count) - gamma_density(1.0, rate, rate)
        for component in range(chain.read_shares(chain.table_shares)):
            total += gamma_density(chain.portions[component], -discount, rate)
        for order in range(tables):
            share = chain.portions[chain.components[order]]
            total += chain.table_weights[chain.table_order[order]] * log(share)
        return total
    for order in range(tables):
        total += lgamma(chain.table_weights[chain.table_order[order]] - discount)
        total += (log(opening(chain, order)) if order > 0 else 0.0) - lgamma(1.0 - discount)
    return total
