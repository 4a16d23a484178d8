"""The seating of a restaurant franchise: a hierarchical Dirichlet process (Teh et al., 2006).

Each item sits at a table of its branch, and each new table orders a dish from an upper restaurant.
An item's table is in `seats`, and its dish in `labels`, so a mixture's runs can serve the dishes.
"""

from __future__ import annotations

from ....stdlib.numeric import exp, log
from .chain import Chain

GROUPED, CHAINED, CHAINED_FROM_ZERO = range(3)
"""The branches take their items in turn, or an item's branch is the dish before it, as in an
infinite HMM. Then the first item has a branch of its own, or that of dish 0."""
MOST_DISHES = 64
ROW = MOST_DISHES + 1
"""In `branch_counts` a branch has the number of its items with each dish, and then their total."""


def branch_of(chain: Chain, item: int, dish: int) -> int:
    """That of an item if it has a given dish."""
    if chain.branching == GROUPED:
        return chain.branches[item]
    if item > 0:
        return chain.labels[item - 1]
    return MOST_DISHES if chain.branching == CHAINED else dish


def count_item(chain: Chain, item: int, sign: float) -> None:
    dish = chain.labels[item]
    row = branch_of(chain, item, dish) * ROW
    chain.branch_counts[row + dish] += sign
    chain.branch_counts[row + MOST_DISHES] += sign


def forget_counts(chain: Chain) -> None:
    branches = chain.branches[chain.customer_count - 1] + 1 if chain.branching == GROUPED else ROW
    for at in range(branches * ROW):
        chain.branch_counts[at] = 0.0
    for dish in range(ROW):
        chain.order_counts[dish] = 0.0


def _last_at_table(chain: Chain, item: int) -> int:
    """The latest earlier item at an item's table, or -1."""
    branch, other = chain.branches[item], item - 1
    while other >= 0 and (
        (chain.branches[other] != branch) | (chain.seats[other] != chain.seats[item])
    ):
        is_past = (chain.branching == GROUPED) & (chain.branches[other] != branch)
        other = -1 if is_past else other - 1
    return other


def is_order(chain: Chain, site: int, follows_opening: bool) -> bool:
    """Whether a choice is of the upper restaurant, which may share its site with the lower ones."""
    return follows_opening & (site == chain.controls[chain.index_set])


def _find_concentrations(chain: Chain) -> bool:
    """Give every item a new table and the first dish, until each level has a second customer."""
    pause, found, mark = chain.pauses[chain.customers[0]], chain.concentrations, chain.mark_memory()
    found[0], found[1], has_opened = 0.0, 0.0, False
    while min(found[0], found[1]) == 0.0 and not chain.has_ended(pause):
        site, tables = chain.site_of(pause), chain.count_labels(pause) - 1
        is_upper = is_order(chain, site, has_opened)
        has_opened = not is_upper and site == chain.lower_site
        if not is_upper and site != chain.lower_site:
            pause = chain.resume(pause, chain.draw(pause))
            continue
        if (tables == 1) & (found[int(is_upper)] == 0.0):
            odds = chain.score(pause, chain.from_int(1)) - chain.score(pause, chain.from_int(0))
            found[int(is_upper)] = exp(odds)
        pause = chain.resume(pause, chain.from_int(0 if is_upper else max(tables, 0)))
    chain.free_memory(mark)
    return min(found[0], found[1]) > 0.0


def read_franchise(chain: Chain) -> int:
    """Take the seating and both concentrations from the present run. Returns the number of dishes,
    or 0 if the run is no franchise."""
    item, dishes, orders, branch, last_order = -1, 0, 0, -1, -1
    for at in range(chain.count):
        if (chain.sites[at] != chain.lower_site) | (at == last_order):
            continue
        item += 1
        if item == len(chain.seats) or not chain.is_int(chain.values[at]):
            return 0
        tables = chain.count_labels(chain.pauses[at]) - 1
        branch += int((tables == 0) | (item == 0))
        chain.branches[item] = branch
        chain.branches[item] = branch_of(chain, item, 0)
        chain.customers[item], chain.seats[item] = at, chain.int_of(chain.values[at])
        if chain.seats[item] != tables:
            other = _last_at_table(chain, item)
            if other < 0:
                return 0
            chain.labels[item] = chain.labels[other]
            continue
        if chain.sites[at + 1] != chain.controls[chain.index_set] or not chain.is_int(
            chain.values[at + 1]
        ):
            return 0
        chain.labels[item] = chain.orders[orders] = dish = chain.int_of(chain.values[at + 1])
        if not 0 <= dish <= min(dishes, MOST_DISHES // 2):
            return 0
        dishes, orders, last_order = max(dishes, dish + 1), orders + 1, at + 1
    chain.customer_count, chain.order_count = item + 1, orders
    return dishes if item + 1 == len(chain.seats) and _find_concentrations(chain) else 0


def log_seating(chain: Chain) -> float:
    """The seating's log prior. It leaves the counts of the items and of the orders."""
    forget_counts(chain)
    alpha, gamma, total, orders = chain.concentrations[0], chain.concentrations[1], 0.0, 0.0
    sizes = chain.ordinals
    for item in range(chain.customer_count):
        other, dish = _last_at_table(chain, item), chain.labels[item]
        others = chain.branch_counts[branch_of(chain, item, dish) * ROW + MOST_DISHES]
        sizes[item] = 1 if other < 0 else sizes[other] + 1
        chance = (alpha if other < 0 else float(sizes[other])) / (others + alpha)
        if other < 0:
            ordered = chain.order_counts[dish]
            chance *= (ordered if ordered > 0.0 else gamma) / (orders + gamma)
            chain.order_counts[dish], orders = ordered + 1.0, orders + 1.0
        total += log(chance)
        count_item(chain, item, 1.0)
    return total


def draw_tables(chain: Chain, seats: bool) -> None:
    """Given the dishes, draw how many tables order each, and perhaps who sits at which."""
    forget_counts(chain)
    tables, chain.order_count = chain.segments, 0 if seats else chain.order_count
    for branch in range(max(chain.customer_count, ROW) if seats else 0):
        tables[branch] = 0
    for item in range(chain.customer_count):
        dish = chain.labels[item]
        chain.branches[item] = branch = branch_of(chain, item, dish)
        alike = chain.branch_counts[branch * ROW + dish]
        point = chain.source.uniform() * (
            alike + chain.concentrations[0] * chain.popularities[dish]
        )
        count_item(chain, item, 1.0)
        if point >= alike:
            chain.order_counts[dish] += 1.0
            if seats:
                chain.seats[item], tables[branch] = tables[branch], tables[branch] + 1
                chain.orders[chain.order_count] = dish
                chain.order_count += 1
        elif seats:
            other, left = item, int(point) + 1
            while left > 0:
                other -= 1
                left -= int((chain.branches[other] == branch) & (chain.labels[other] == dish))
            chain.seats[item] = chain.seats[other]
