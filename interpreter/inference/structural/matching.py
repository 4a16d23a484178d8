"""Which choice of the present run each choice of a new run keeps its value from.

Entries with one key are matched in order. `IN_ORDER`, the key is the address. `BY_EVIDENCE`, it
also counts the stretches of evidence so far, so that an item which makes more choices takes none
from the next. `BY_INDEX`, it names the item of an index set that the choice belongs to, by its
number in the present run. Each way is its own inverse, so unmatched choices cancel in the ratio.
"""

from __future__ import annotations

from ....stdlib.numeric import INF
from .chain import (
    BY_EVIDENCE,
    BY_INDEX,
    FOLLOWING,
    GHOST,
    IN_PASSES,
    MEMOISED,
    MOST_ITEMS,
    SQUARE,
    STRIDED,
    Chain,
    Held,
)

AS_IT_IS, TO_ORIGIN, TO_PARENT, DEAD_TO_PARENT = range(4)
"""The ways to renumber an item. The first and last are for the present run."""
IS_SORTED = 1 << 8
"""In a mask of arguments, says that the first two indexes are always in order."""
NO_KEY = -1
WHOLE = -1
"""In place of a branch, leaves no child out of a hole."""
_BITS = (1 << 62) - 1


def mix(key: int, number: int) -> int:
    return ((key ^ key >> 29) * 0x1E3779B97F4A7C15 + number + 1) & _BITS


def _renumbered(chain: Chain, index: int, which: int, way: int) -> int:
    """An item's number in the present run, or `NO_KEY` for a newborn. `which` picks the map."""
    if way == AS_IT_IS:
        return index
    if way == DEAD_TO_PARENT:
        return chain.parents[which] if index == chain.deaths[which] else index
    if index >= chain.sizes[which] + chain.growth:
        return index - chain.growth
    origin = chain.origins[which * MOST_ITEMS + index]
    return chain.parents[which] if (origin == NO_KEY) & (way == TO_PARENT) else origin


def locate(chain: Chain, at: int) -> None:
    """Give an entry its coordinates. A run's entries are located in order."""
    site = chain.sites[at]
    if chain.matching == BY_EVIDENCE:
        chain.segment += chain.weights[at] != 0.0
        chain.segments[at] = 0 if chain.is_memoised(chain.pauses[at]) else chain.segment
    elif chain.matching == BY_INDEX:
        leader, control = chain.leaders[chain.index_set], chain.controls[chain.index_set]
        rule = chain.rules[chain.row + site]
        if site == control:
            for other in range(chain.site_count):
                if chain.rules[chain.row + other] == IN_PASSES:
                    chain.tallies[other] = 0
        chain.ordinals[at] = chain.tallies[site]
        chain.tallies[site] += 1
        if rule == FOLLOWING:
            chain.segments[at] = (chain.tallies[leader] - 1) // chain.strides[leader]
        elif rule == IN_PASSES:
            chain.segments[at] = chain.tallies[control]


def _memoised_key(chain: Chain, at: int, way: int) -> int:
    place, indexes = chain.row + chain.sites[at], 0
    key, mask, base, lower = chain.sites[at], chain.masks[place], chain.bases[place], 0
    for argument in range(chain.read_arguments(chain.pauses[at])):
        leaf = chain.arguments[argument]
        if (mask >> argument & 1 == 1) & (leaf >= base):
            leaf = _renumbered(chain, leaf - base, chain.maps[place], way)
            if leaf == NO_KEY:
                return NO_KEY
            leaf, indexes = leaf + base, indexes + 1
            if (mask & IS_SORTED != 0) & (indexes == 1):
                lower = leaf
                continue
            if (mask & IS_SORTED != 0) & (indexes == 2):
                key, leaf = mix(key, min(lower, leaf)), max(lower, leaf)
        key = mix(key, leaf)
    return mix(key, lower) if indexes == 1 else key


def key_of(chain: Chain, at: int, way: int) -> int:
    key, site = chain.addresses[at] & _BITS, chain.sites[at]
    if chain.matching != BY_INDEX:
        return mix(key, chain.segments[at]) if chain.matching == BY_EVIDENCE else key
    rule, which = chain.rules[chain.row + site], chain.maps[chain.row + site]
    if rule == MEMOISED:
        return _memoised_key(chain, at, way)
    size = chain.sizes[which] + (chain.growth if (way == TO_ORIGIN) | (way == TO_PARENT) else 0)
    ordinal, stride, item, rest = chain.ordinals[at], chain.strides[site], 0, 0
    if (rule == STRIDED) | (rule == SQUARE):
        if size <= 0:
            return NO_KEY
        item, rest = ordinal // stride % size, ordinal // stride // size
        if rule == SQUARE:
            rest = _renumbered(chain, rest, which, way)
        key = mix(site, ordinal % stride)
    elif rule == IN_PASSES:
        item, rest, key = ordinal // stride, chain.segments[at], mix(site, ordinal % stride)
    elif rule == FOLLOWING and chain.segments[at] >= 0:
        item, key = chain.segments[at], site
    else:
        return key
    item = _renumbered(chain, item, which, way)
    return NO_KEY if (item == NO_KEY) | (rest == NO_KEY) else mix(mix(key, item), rest)


def _slot_of(chain: Chain, key: int) -> int:
    slot = mix(key, 0) >> 24 & chain.slot_mask
    while chain.slot_stamps[slot] == chain.stamp and chain.slot_keys[slot] != key:
        slot = slot + 1 & chain.slot_mask
    return slot


def _is_offered(chain: Chain, old: int) -> bool:
    return (chain.roles[old] <= GHOST) & (chain.skipped[old] != chain.stamp)


def _restart_coordinates(chain: Chain) -> None:
    chain.segment = 0
    for site in range(chain.site_count):
        chain.tallies[site] = 0


def index_entries(chain: Chain) -> None:
    """Queue the entries from the cursor on by their keys."""
    chain.is_in_step, chain.slot_mask = False, 7
    while chain.slot_mask < 2 * (chain.count - chain.cursor):
        chain.slot_mask += chain.slot_mask + 1
    _restart_coordinates(chain)
    for place in range(chain.cursor, chain.count):
        old = chain.order[place] if chain.is_reordered else place
        if _is_offered(chain, old):
            locate(chain, old)
            key = key_of(chain, old, AS_IT_IS)
            if key != NO_KEY:
                slot, chain.links[old] = _slot_of(chain, key), -1
                if chain.slot_stamps[slot] == chain.stamp:
                    chain.links[chain.slot_lasts[slot]] = old
                else:
                    chain.slot_stamps[slot], chain.slot_keys[slot] = chain.stamp, key
                    chain.slot_firsts[slot] = chain.slot_heads[slot] = old
                chain.slot_lasts[slot] = old
    _restart_coordinates(chain)


def find_relative(chain: Chain, at: int, way: int) -> int:
    """The parent's entry that corresponds to one of an item that comes or goes, or -1."""
    key = key_of(chain, at, way)
    if key == NO_KEY or key == key_of(chain, at, TO_ORIGIN if way == TO_PARENT else AS_IT_IS):
        return -1
    slot = _slot_of(chain, key)
    return chain.slot_firsts[slot] if chain.slot_stamps[slot] == chain.stamp else -1


def open_hole(chain: Chain, node: int, branch: int) -> None:
    """Leave out of the matching the subtree at an entry, but for that of one of its children."""
    chain.has_hole, chain.node, chain.node_site = True, chain.pauses[node], chain.sites[node]
    chain.children, chain.branch = -1, branch


def is_in_hole(chain: Chain, pause: Held, site: int) -> bool:
    """It must be asked of each choice in turn, from the subtree's first."""
    if not chain.is_within(pause, chain.node):
        chain.has_hole = False
        if (chain.branch >= 0) & (chain.children <= chain.branch):  # It has no such child.
            chain.log_ratio = -INF
        return False
    if chain.children <= 0 or not chain.is_within(pause, chain.child):
        if site != chain.node_site:
            return True
        chain.child = pause
        chain.children += 1
    return (chain.children == 0) | (chain.children != chain.branch + 1)


def find_match(chain: Chain, at: int) -> int:
    """Take the entry of the present run that matches a new one, or return -1."""
    if chain.has_hole and is_in_hole(chain, chain.pauses[at], chain.sites[at]):
        return -1
    while chain.is_in_step:
        if chain.cursor == chain.count:
            return -1
        old = chain.order[chain.cursor] if chain.is_reordered else chain.cursor
        if not _is_offered(chain, old):
            chain.cursor += 1
        elif chain.addresses[old] == chain.addresses[at] and (
            chain.matching != BY_EVIDENCE
            or (chain.weights[old] == 0.0) == (chain.weights[at] == 0.0)
        ):
            chain.cursor += 1
            return old
        else:
            index_entries(chain)
    locate(chain, at)
    key = key_of(chain, at, TO_ORIGIN)
    slot = _slot_of(chain, key)
    if chain.slot_stamps[slot] != chain.stamp:
        return -1
    old = chain.slot_heads[slot]
    if old >= 0:
        chain.slot_heads[slot] = chain.links[old]
    return old
