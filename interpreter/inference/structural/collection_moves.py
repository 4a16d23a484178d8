"""Adding, removing, splitting, merging and moving the items of a collection (Green, 1995).

The length is a choice at the `control` site, or else the number of choices at the `leader` site.
If the control is met several times, the items of all those collections are numbered together.
"""

from __future__ import annotations

from ....stdlib.numeric import INF
from .chain import (
    GHOST,
    LABEL,
    MOST_ITEMS,
    NEAR_PARENT,
    NEAR_RECALLED,
    RECALLED_FLOATS,
    RECALLED_ITEMS,
    SHARES,
    Chain,
)
from .choices import to_walk
from .local_moves import guide_sometimes
from .matching import NO_KEY
from .parting import has_parted_columns, part_values
from .renumbering import (
    HAS_PARENT,
    IS_ADJACENT,
    IS_NEAR,
    RECALLS,
    log_allocation,
    renumber_for_gap,
    replay_renumbered,
    select_index_set,
    toss,
)
from .replay import consider, count_at, edit, find_at, is_at
from .shares import add_share, exchange_shares, remove_share


def _count_collections(chain: Chain, start: int, stop: int) -> int:
    control = chain.controls[chain.index_set]
    return 1 if control < 0 else count_at(chain, control, start, stop)


def _measure(chain: Chain, start: int, stop: int, picked: int) -> tuple[int, int, int]:
    """Of the collections among some entries: all their items, those before the one that is picked,
    and its own. The first is negative if they make no sense."""
    control, leader = chain.controls[chain.index_set], chain.leaders[chain.index_set]
    if control < 0:
        length = count_at(chain, leader, start, stop) // chain.strides[leader]
        return length if length > 0 else -1, 0, length
    size, before, length = 0, 0, 0
    for at in range(start, stop):
        if is_at(chain, at, control):
            if not chain.is_int(chain.values[at]):
                return -1, 0, 0
            items = chain.int_of(chain.values[at]) + chain.extras[chain.index_set]
            if items < 0:
                return -1, 0, 0
            before, length = (size, items) if picked == 0 else (before, length)
            size, picked = size + items, picked - 1
    return size, before, length


def _change_length(chain: Chain, picked: int, growth: int) -> None:
    control = chain.controls[chain.index_set]
    if control >= 0:
        at = find_at(chain, control, picked)
        edit(chain, at, chain.from_int(chain.int_of(chain.values[at]) + growth))


def _draw_parent(chain: Chain, which: int, fewer: int, place: int, is_adjacent: bool) -> int:
    """An item among the fewer that is the parent of the one at a place, or `NO_KEY`."""
    source = chain.source
    parent = place - source.below(2) if is_adjacent else source.below(max(fewer, 1))
    if (parent < 0) | (parent >= fewer):
        return NO_KEY
    chain.parents[which] = parent + int((chain.growth < 0) & (parent >= place))
    return parent


def _relabel(chain: Chain, newborn: int) -> float:
    """Edit the choices whose values are the numbers of items. A parent shares its labels with the
    newborn, or takes those of the dead. Returns the log odds of proposing the way back."""
    size, parent, share = chain.sizes[0], chain.parents[0], chain.source.uniform()
    for index in range(size):
        chain.numbers[index] = NO_KEY
    for index in range(size + chain.growth):
        if chain.origins[index] != NO_KEY:
            chain.numbers[chain.origins[index]] = index
    stayers, leavers = 0, 0
    for at in range(chain.count):
        place = chain.row + chain.sites[at]
        if (chain.rules[place] == LABEL) & (chain.roles[at] <= GHOST):
            if not chain.is_int(chain.values[at]):
                return -INF
            old = chain.int_of(chain.values[at]) - chain.bases[place]
            if (old < 0) | (old >= size):
                return -INF
            new = chain.numbers[old]
            if new == NO_KEY:
                if parent == NO_KEY:
                    return -INF
                new, leavers = chain.numbers[parent], leavers + 1
            elif old == parent and chain.growth > 0 and chain.source.uniform() < share:
                new, leavers = newborn, leavers + 1
            else:
                stayers += old == parent
            edit(chain, at, chain.from_int(new + chain.bases[place]))
    return -chain.growth * log_allocation(stayers, leavers)


def _change_shares(chain: Chain, place: int, other: int) -> float:
    """Edit the first vector that has a share for each item. `other` is the item that changes
    places with the one at `place`, or the parent among the fewer items, or `NO_KEY`."""
    for at in range(chain.count):
        if (chain.rules[chain.row + chain.sites[at]] == SHARES) & (chain.roles[at] <= GHOST):
            if chain.count_shares(chain.pauses[at]) == 0:
                return -INF
            if chain.growth == 0:
                new, stretch = exchange_shares(chain, chain.values[at], place, other)
            elif chain.growth > 0:
                new, stretch = add_share(chain, chain.values[at], place, other)
            else:
                new, stretch = remove_share(chain, chain.values[at], place, other)
            edit(chain, at, new)
            chain.imposed = at
            return stretch
    return 0.0


def _replay_as_planned(chain: Chain, collections: int, size: int) -> float:
    """Replay, and check that the run took the edited choices and has so many items."""
    last_edit = chain.last_edit
    log_ratio = replay_renumbered(chain, chain.controls[chain.index_set])
    if not log_ratio > -INF or chain.unplanted > 0:
        return -INF
    start, stop, labels = chain.room + chain.first, chain.room + chain.made, 0
    for at in range(chain.first, last_edit + 1):
        if chain.edited[at] == chain.stamp:
            labels += chain.rules[chain.row + chain.sites[at]] == LABEL
            if chain.kept[at] != chain.stamp:
                return -INF
    for at in range(start, stop - 1):
        labels -= (chain.rules[chain.row + chain.sites[at]] == LABEL) & (chain.roles[at] <= GHOST)
    fits = (labels == 0) & (_count_collections(chain, start, stop) == collections)
    return log_ratio if fits & (_measure(chain, start, stop, 0)[0] == size) else -INF


def _remember_dropped(chain: Chain) -> None:
    """Keep the floats of an item whose death was proposed, in place of some older item's."""
    seen = chain.recalled_counts[chain.index_set]
    chain.recalled_counts[chain.index_set] += 1
    item = seen if seen < RECALLED_ITEMS else chain.source.below(max(seen // 3, RECALLED_ITEMS))
    if item >= RECALLED_ITEMS:
        return
    place = (chain.index_set * RECALLED_ITEMS + item) * RECALLED_FLOATS
    stop = place + RECALLED_FLOATS
    for at in range(chain.first, chain.count):
        is_dropped = (chain.roles[at] <= GHOST) & (chain.kept[at] != chain.stamp) & (place < stop)
        if is_dropped and chain.has_density(chain.pauses[at]):
            chain.recalled[place] = to_walk(chain, chain.sites[at], chain.values[at])
            place += 1
    for rest in range(place, stop):
        chain.recalled[rest] = INF


def resize(chain: Chain, index_set: int) -> bool:
    """Propose one item more or fewer. A birth picks one of n + 1 gaps and a death one of n + 1
    items, so those chances cancel. The item may be like a parent, or like one that was seen."""
    source = chain.source
    select_index_set(chain, index_set)
    collections = _count_collections(chain, 0, chain.count)
    picked, growth = source.below(max(collections, 1)), 2 * source.below(2) - 1
    size, before, length = _measure(chain, 0, chain.count, picked)
    # Such as the levels between some cuts, which need not be in the order of the cuts.
    others = size + collections * chain.other_extras[index_set]
    shrinkage, chain.growth = min(growth, 0), growth
    if min(min(size, length), others) + shrinkage < 0 or collections == 0:
        return False
    if max(size, others) + shrinkage + 2 >= MOST_ITEMS:
        return False
    place = before + source.below(length + shrinkage + 1)
    other_place = source.below(others + shrinkage + 1)
    renumber_for_gap(chain, 0, size, place)
    renumber_for_gap(chain, 1, others, other_place)
    _change_length(chain, picked, growth)
    guide_sometimes(chain)
    parent, correction = NO_KEY, 0.0
    if toss(chain, HAS_PARENT):
        is_adjacent = toss(chain, IS_ADJACENT)
        parent = _draw_parent(chain, 0, size + shrinkage, place, is_adjacent)
        _draw_parent(chain, 1, others + shrinkage, other_place, is_adjacent)
        chain.guidance = NEAR_PARENT if toss(chain, IS_NEAR) else chain.guidance
        correction = part_values(chain, place) if parent != NO_KEY else 0.0
    elif chain.recalled_counts[index_set] > 0 and toss(chain, RECALLS):
        item = source.below(min(chain.recalled_counts[index_set], RECALLED_ITEMS))
        chain.recalled_at = (index_set * RECALLED_ITEMS + item) * RECALLED_FLOATS
        chain.guidance = NEAR_RECALLED
    correction += _relabel(chain, place) + _change_shares(chain, place, parent)
    if not correction > -INF:
        return False
    log_ratio = _replay_as_planned(chain, collections, size + growth) + correction
    is_learning = chain.is_adapting & (chain.rung <= 2) & (parent == NO_KEY)
    if is_learning & (growth < 0) & (log_ratio > -INF):
        _remember_dropped(chain)
    return log_ratio > -INF and has_parted_columns(chain) and consider(chain, log_ratio)


def shift(chain: Chain, index_set: int) -> bool:
    """Exchange two items of a collection, or move one to another collection. So the first to take
    a dish of a buffet changes, while the others who take it are held."""
    source = chain.source
    select_index_set(chain, index_set)
    collections, chain.growth = _count_collections(chain, 0, chain.count), 0
    if collections == 0:
        return False
    giver, taker = source.below(collections), source.below(collections)
    if source.uniform() < 0.5:
        taker = (giver + 2 * source.below(2) - 1) % collections
    size, before, length = _measure(chain, 0, chain.count, giver)
    others = size + collections * chain.other_extras[index_set]
    if (length < 1) | (size < 0) | (others < 0) | (max(size, others) >= MOST_ITEMS):
        return False
    place = before + source.below(length)
    renumber_for_gap(chain, 0, size, 0)
    renumber_for_gap(chain, 1, others, 0)
    correction = 0.0
    if giver == taker:
        to = before + source.below(length)
        chain.origins[place], chain.origins[to] = to, place
        correction = -INF if to == place else _change_shares(chain, place, to)
    else:
        _, before, length = _measure(chain, 0, chain.count, taker)
        to = before - int(giver < taker) + source.below(length + 1)
        for index in range(min(place, to), max(place, to) + 1):
            chain.origins[index] = place if index == to else index + (1 if to > place else -1)
        _change_length(chain, giver, -1)
        _change_length(chain, taker, 1)
    correction += _relabel(chain, NO_KEY)
    return correction > -INF and consider(chain, _replay_as_planned(chain, collections, size))
