"""Moves of a restaurant's customers with the others held, in any program (Neal, 2000).

Tables are numbered by their first customers, so a move may renumber others. The proposals know
nothing of the restaurant's own chances, so one written by hand moves in the same way.
"""

from __future__ import annotations

from ....stdlib.numeric import INF, log, sqrt
from .chain import MOST_ITEMS, NEAR_PARENT, Chain
from .local_moves import guide_sometimes
from .matching import NO_KEY
from .renumbering import IS_NEAR, IS_WIDE, log_allocation, replay_renumbered, select_index_set, toss
from .replay import consider, edit, is_at

ANY_GROUP = -1
OPENING_BONUS = 3.5
"""Tables merge far more readily than they split, so early in burn-in each gains this log weight."""


def _opens_restaurant(chain: Chain, at: int) -> bool:
    return chain.count_labels(chain.pauses[at]) == 1


def _count_restaurants(chain: Chain, start: int, stop: int) -> int:
    site, count = chain.controls[chain.index_set], 0
    for at in range(start, stop):
        count += is_at(chain, at, site) and (count == 0 or _opens_restaurant(chain, at))
    return count


def read_seating(chain: Chain, start: int, stop: int, group: int) -> int:
    """Put the entries and tables of one restaurant's customers in `customers` and `labels`.
    Returns the number of tables, or 0 unless they are numbered in order."""
    site, tables = chain.controls[chain.index_set], chain.extras[chain.index_set]
    # With an extra table, its first customer makes no choice.
    count, restaurants = tables, 0
    chain.customers[0], chain.labels[0] = -1, 0
    for at in range(start, stop):
        if is_at(chain, at, site):
            restaurants += restaurants == 0 or _opens_restaurant(chain, at)
            if restaurants == group + 1:
                label = chain.int_of(chain.values[at]) if chain.is_int(chain.values[at]) else -1
                if (label < 0) | (label > tables):
                    return 0
                chain.customers[count], chain.labels[count] = at, label
                count, tables = count + 1, max(tables, label + 1)
    chain.customer_count = count
    return tables if tables + 1 < MOST_ITEMS else 0


def _pick_restaurant(chain: Chain, index_set: int) -> int:
    select_index_set(chain, index_set)
    group = chain.groups[index_set]
    if group == ANY_GROUP:
        group = chain.source.below(max(_count_restaurants(chain, 0, chain.count), 1))
    chain.sizes[0] = read_seating(chain, 0, chain.count, group)
    chain.work += chain.count / 8
    return group if (chain.sizes[0] > 0) & (chain.customer_count > 1) else -1


def _consider_seating(chain: Chain, group: int, parent: int, correction: float) -> bool:
    """Propose `labels`, in which the number after the last table's stands for a new one."""
    tables, count, numbered = chain.sizes[0], chain.customer_count, 0
    for table in range(tables + 1):
        chain.numbers[table] = NO_KEY
    for customer in range(count):
        table, at = chain.labels[customer], chain.customers[customer]
        if chain.numbers[table] == NO_KEY:
            chain.numbers[table] = numbered
            chain.origins[numbered] = table if table < tables else NO_KEY
            numbered += 1
        if at >= 0:
            edit(chain, at, chain.from_int(chain.numbers[table]))
    for table in range(tables):
        chain.deaths[0] = table if chain.numbers[table] == NO_KEY else chain.deaths[0]
    chain.growth, chain.parents[0] = numbered - tables, parent
    if chain.sweeps < chain.annealing:
        correction += (
            chain.growth * OPENING_BONUS * min(2.0 - 2.0 * chain.sweeps / chain.annealing, 1.0)
        )
    guide_sometimes(chain)
    if chain.growth != 0 and toss(chain, IS_NEAR):
        chain.guidance = NEAR_PARENT
        chain.spread = sqrt(chain.spread) * (1.8 if toss(chain, IS_WIDE) else 0.7)
    log_ratio = replay_renumbered(chain, chain.controls[chain.index_set]) + correction
    if not log_ratio > -INF:
        return False
    start, stop = chain.room + chain.first, chain.room + chain.made
    for customer in range(chain.extras[chain.index_set], count):
        if chain.kept[chain.customers[customer]] != chain.stamp:
            return False
    if _count_restaurants(chain, start, stop) != _count_restaurants(chain, 0, chain.count):
        return False
    if (read_seating(chain, start, stop, group) != numbered) | (chain.customer_count != count):
        return False
    return consider(chain, log_ratio)


def _log_chance(chain: Chain, table: int, mover: int, tables: int) -> float:
    """The log chance that a customer is offered a table, given how many the others fill. Half of
    the time it goes by size, with a new one as good as a customer, and half not."""
    size = 0
    for customer in range(chain.customer_count):
        size += (chain.labels[customer] == table) & (customer != mover)
    return log(max(size, 1) / chain.customer_count + 1.0 / (tables + 1))


def reseat(chain: Chain, index_set: int) -> bool:
    """Move one customer to another table or a new one."""
    group, source = _pick_restaurant(chain, index_set), chain.source
    if group < 0:
        return False
    tables, count = chain.sizes[0], chain.customer_count
    mover, is_alone = source.below(count), True
    old = chain.labels[mover]
    for customer in range(count):
        is_alone &= (chain.labels[customer] != old) | (customer == mover)
    filled = tables - int(is_alone)
    new = source.below(filled + 1)
    if source.uniform() < 0.5:
        other = source.below(count)
        new = tables if other == mover else chain.labels[other]
    if (new == old) | (is_alone & (new == tables)):
        return False
    correction = _log_chance(chain, old, mover, filled) - _log_chance(chain, new, mover, filled)
    chain.labels[mover] = new
    return _consider_seating(chain, group, old if new == tables else new, correction)


def split_or_merge(chain: Chain, index_set: int) -> bool:
    """Pick two customers. If they share a table, the second leaves for a new one with a uniform
    share of the others. If not, the second's table joins the first's (Jain and Neal, 2004)."""
    group, source = _pick_restaurant(chain, index_set), chain.source
    if group < 0:
        return False
    count, share = chain.customer_count, source.uniform()
    stayer = source.below(count)
    leaver = (stayer + 1 + source.below(count - 1)) % count
    home, away = chain.labels[stayer], chain.labels[leaver]
    stayers, leavers = 0, 0
    for customer in range(count):
        table = chain.labels[customer]
        if (customer != stayer) & ((table == home) | (table == away)):
            leaves = table == away
            if (home == away) & (customer != leaver):
                leaves = source.uniform() < share
            stayers, leavers = stayers + int(not leaves), leavers + int(leaves)
            if leaves:
                chain.labels[customer] = chain.sizes[0] if home == away else home
    allocation = log_allocation(stayers, leavers - 1)
    return _consider_seating(chain, group, home, -allocation if home == away else allocation)
