"""Replays in which the items of an index set have other numbers, and take their choices along."""

from __future__ import annotations

from ....stdlib.numeric import INF, exp, lgamma
from .chain import (
    BY_INDEX,
    GHOST,
    MOST_ITEMS,
    NEAR_PARENT,
    PLAIN,
    STRIDED,
    Chain,
)
from .matching import NO_KEY


def select_index_set(chain: Chain, index_set: int) -> None:
    """Begin a renumbering. An item that has several choices at a site may make them together, or
    one in each pass over the items, and the layout that has worked is taken more often."""
    chain.index_set, chain.row, chain.matching = index_set, index_set * chain.site_count, BY_INDEX
    chain.spread = exp(chain.source.normal() - 0.5)
    for which in range(2):
        chain.deaths[which] = chain.parents[which] = NO_KEY
    for site in range(chain.site_count):
        place = chain.row + site
        chain.strides[site] = max(chain.widths[place], 1)
        if (chain.rules[place] == STRIDED) & (chain.strides[site] > 1):
            together, apart = chain.layout_wins[2 * place], chain.layout_wins[2 * place + 1]
            chance = 0.05 + 0.9 * apart * apart / (apart * apart + together * together)
            chain.strides[site] = 1 if chain.source.uniform() < chance else chain.strides[site]


def note_layouts(chain: Chain) -> None:
    """Credit the layouts of an accepted move."""
    for site in range(chain.site_count):
        chain.layout_wins[2 * (chain.row + site) + int(chain.strides[site] == 1)] += 1.0


def renumber_for_gap(chain: Chain, which: int, size: int, place: int) -> None:
    """Fill in a map for a birth or death at a place, or with no growth for no change."""
    chain.sizes[which], growth = size, chain.growth
    for index in range(size + growth):
        chain.origins[which * MOST_ITEMS + index] = index - growth if index >= place else index
    if growth > 0:
        chain.origins[which * MOST_ITEMS + place] = NO_KEY
    elif growth < 0:
        chain.deaths[which] = place


def replay_renumbered(chain: Chain, anchor: int) -> float:
    """Replay from the first choice that is at the `anchor` site, or belongs to an item."""
    first = 0
    while first < chain.count and not (
        (chain.roles[first] <= GHOST)
        & ((chain.sites[first] == anchor) | (chain.rules[chain.row + chain.sites[first]] != PLAIN))
    ):
        first += 1
    chain.last_edit = -1
    log_ratio = chain.replay(first)
    # A newborn's parent must have the same choices in both runs.
    strays = chain.dropped if chain.growth > 0 else chain.drawn
    return -INF if (chain.guidance == NEAR_PARENT) & (strays > 0) else log_ratio


def log_allocation(stayers: int, leavers: int) -> float:
    """The log chance of one way to part some items, if each leaves with one uniform chance."""
    return lgamma(stayers + 1.0) + lgamma(leavers + 1.0) - lgamma(stayers + leavers + 2.0)
