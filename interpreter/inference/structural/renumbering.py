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

HAS_PARENT, IS_ADJACENT, IS_NEAR, DIVIDES, COUNTS_FROM_ONE, RECALLS, PARTS = range(7)
IS_WIDE, FIRST_LAYOUT = range(7, 9)
"""The coins that decide how a move is made. From the last on there is one for each site."""
_LEAST_CHANCE = 0.12


def toss(chain: Chain, coin: int) -> bool:
    """Toss one of an index set's coins, which favours the side that has worked during burn-in."""
    place = chain.index_set * (FIRST_LAYOUT + chain.site_count) + coin
    tails = (chain.coin_wins[2 * place] + 1.0) / (chain.coin_tries[2 * place] + 10.0)
    heads = (chain.coin_wins[2 * place + 1] + 1.0) / (chain.coin_tries[2 * place + 1] + 10.0)
    share = heads * heads / (heads * heads + tails * tails)
    side = chain.source.uniform() < _LEAST_CHANCE + (1.0 - 2.0 * _LEAST_CHANCE) * share
    chain.tosses[chain.toss_count] = 2 * place + int(side)
    chain.toss_count += 1
    return side


def credit_tosses(chain: Chain, moved: bool) -> None:
    """Learn from a move, forgetting slowly."""
    for side in chain.tosses[: chain.toss_count]:
        chain.coin_tries[side] += 1.0 - 0.001 * chain.coin_tries[side]
        chain.coin_wins[side] += int(moved) - 0.001 * chain.coin_wins[side]


def select_index_set(chain: Chain, index_set: int) -> None:
    """Begin a renumbering. An item that has several choices at a site may make them together, or
    one in each pass over the items."""
    chain.index_set, chain.row, chain.matching = index_set, index_set * chain.site_count, BY_INDEX
    chain.spread = exp(chain.source.normal() - 0.5)
    for which in range(2):
        chain.deaths[which] = chain.parents[which] = NO_KEY
    for site in range(chain.site_count):
        width, is_strided = chain.widths[chain.row + site], chain.rules[chain.row + site] == STRIDED
        is_apart = is_strided & (width > 1) and toss(chain, FIRST_LAYOUT + site)
        chain.strides[site] = 1 if is_apart else width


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
