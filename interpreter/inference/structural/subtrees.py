"""Moves of a tree that a recursive function makes, which keep everything outside a subtree.

A node is a call that begins with a choice at a given site, and its subtree is the choices made
before that call returns. The frames of paused runs show which calls are in progress.
"""

from __future__ import annotations

from ....stdlib.numeric import INF
from .chain import GHOST, Chain
from .local_moves import guide_sometimes
from .matching import WHOLE, is_in_hole, open_hole
from .replay import consider, count_at, find_at, has_same_shape, is_at, log_selection

_NO_HOLE = -2


def _draw_branch(chain: Chain) -> int:
    """A child's place among its siblings. Most nodes have two children."""
    return chain.source.below(2 if chain.source.uniform() < 0.8 else 4)


def move_subtree(chain: Chain, site: int) -> bool:
    """Regrow a subtree, make it the child of a fresh node, put a child in its parent's place, give
    a child a fresh parent and siblings, or exchange two subtrees."""
    source, count = chain.source, count_at(chain, site, 0, chain.count)
    if count == 0:
        return False
    node, way = find_at(chain, site, source.below(count)), source.uniform()
    if chain.roles[node] == GHOST:
        return False
    if way < 0.12:
        return _exchange(chain, node, find_at(chain, site, source.below(count)))
    old, new = WHOLE, WHOLE
    if way > 0.45:
        old = _NO_HOLE if way < 0.65 else _draw_branch(chain)
        new = _NO_HOLE if way > 0.8 else _draw_branch(chain)
    if old != _NO_HOLE:
        open_hole(chain, node, old)
        for at in range(node, chain.count):
            is_asked = chain.has_hole & (chain.roles[at] <= GHOST)
            if is_asked and is_in_hole(chain, chain.pauses[at], chain.sites[at]):
                chain.skipped[at] = chain.stamp
        if chain.children <= old:
            return False
    open_hole(chain, node, new)
    chain.has_hole = new != _NO_HOLE
    guide_sometimes(chain)
    log_ratio = chain.replay(node)
    if not log_ratio > -INF or (new >= 0 and chain.children <= new):
        return False
    return consider(chain, log_ratio + log_selection(chain, site, count))


def _subtree_end(chain: Chain, node: int, stop: int) -> int:
    end = node + 1
    while end < stop and chain.is_within(chain.pauses[end], chain.pauses[node]):
        end += 1
    return end


def _exchange(chain: Chain, one: int, other: int) -> bool:
    left, right = min(one, other), max(one, other)
    left_end = _subtree_end(chain, left, chain.count)
    right_end = _subtree_end(chain, right, chain.count)
    if left_end > right:
        return False
    place, chain.is_reordered = 0, True
    for start, stop in (
        (0, left), (right, right_end), (left_end, right), (left, left_end), (right_end, chain.count)
    ):  # fmt: skip
        for at in range(start, stop):
            chain.order[place] = at
            place += 1
    log_ratio = chain.replay(left)
    if not (log_ratio > -INF and has_same_shape(chain) and chain.made == chain.stop):
        return False
    room, second = chain.room, chain.room + right_end - (left_end - left)
    fits = is_at(chain, second, chain.sites[left])
    fits = (
        fits
        and _subtree_end(chain, room + left, room + chain.count) == room + left + right_end - right
    )
    fits = fits and _subtree_end(chain, second, room + chain.count) == room + right_end
    return fits and consider(chain, log_ratio)
