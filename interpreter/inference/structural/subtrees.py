"""Moves of a tree that a recursive function makes, which keep everything outside a subtree.

A node is a call that begins with a choice at a given site, and its subtree is the choices made
before that call returns. The frames of paused runs show which calls are in progress.
"""

from __future__ import annotations

from ....stdlib.numeric import INF
from .chain import GHOST, Chain
from .local_moves import guide_sometimes
from .matching import WHOLE, is_in_hole, open_hole
from .replay import consider, count_at, edit, find_at, has_same_shape, is_at, log_selection

_NO_HOLE = -2
_REARRANGED_SHARE = 0.4


def _draw_branch(chain: Chain) -> int:
    """A child's place among its siblings. Most nodes have two children."""
    return chain.source.below(2 if chain.source.uniform() < 0.8 else 4)


def move_subtree(chain: Chain, site: int) -> bool:
    """Regrow a subtree, make it the child of a fresh node, put a child in its parent's place, give
    a child a fresh parent and siblings, exchange two subtrees, or rearrange a node's children."""
    source, count = chain.source, count_at(chain, site, 0, chain.count)
    if count == 0:
        return False
    node, way = find_at(chain, site, source.below(count)), source.uniform()
    if chain.roles[node] == GHOST:
        return False
    if source.uniform() < _REARRANGED_SHARE:
        if way < 0.25:
            return _transpose(chain, node)
        return _promote(chain, node, source.below(2), source.below(2))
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


def _fork(chain: Chain, node: int, stop: int) -> tuple[int, int, int]:
    """Where a node's two children begin, and where it ends. The first is -1 unless its subtree is
    its own choices and then just two children."""
    site, end, left = chain.sites[node], _subtree_end(chain, node, stop), node + 1
    while left < end and not is_at(chain, left, site):
        left += 1
    right = _subtree_end(chain, left, end) if left < end else end
    is_fork = right < end and is_at(chain, right, site) and _subtree_end(chain, right, end) == end
    return left if is_fork else -1, right, end


def _has_new_fork(chain: Chain, node: int, left: int, right: int, end: int) -> bool:
    """Whether the last replay has such a node at these places."""
    room = chain.room
    one, other, stop = _fork(chain, room + node, room + chain.count)
    return (one == room + left) & (other == room + right) & (stop == room + end)


def _append(chain: Chain, place: int, start: int, stop: int) -> int:
    """Put some entries in the new order from a place on, and return the place after them."""
    for at in range(start, stop):
        chain.order[place + at - start] = at
    return place + stop - start


def _replay_in_order(chain: Chain, node: int, end: int) -> float:
    """Replay from a node, in an order that has been given up to an end. Returns -inf unless the
    new run has just those choices."""
    _append(chain, end, end, chain.count)
    chain.is_reordered = True
    log_ratio = chain.replay(node)
    return log_ratio if has_same_shape(chain) and chain.made == chain.stop else -INF


def _replay_swapped(chain: Chain, node: int, one: int, gap: int, other: int, end: int) -> float:
    """The same, with the entries from `one` to `gap` and from `other` to `end` exchanged."""
    place = 0
    for start, stop in ((0, one), (other, end), (gap, other), (one, gap)):
        place = _append(chain, place, start, stop)
    return _replay_in_order(chain, node, end)


def _exchange(chain: Chain, one: int, other: int) -> bool:
    left, right = min(one, other), max(one, other)
    left_end = _subtree_end(chain, left, chain.count)
    right_end = _subtree_end(chain, right, chain.count)
    if left_end > right:
        return False
    log_ratio = _replay_swapped(chain, left, left, left_end, right, right_end)
    if not log_ratio > -INF:
        return False
    room, second = chain.room, chain.room + right_end - (left_end - left)
    fits = is_at(chain, second, chain.sites[left])
    fits = (
        fits
        and _subtree_end(chain, room + left, room + chain.count) == room + left + right_end - right
    )
    fits = fits and _subtree_end(chain, second, room + chain.count) == room + right_end
    return fits and consider(chain, log_ratio)


def _promote(chain: Chain, node: int, side: int, descent: int) -> bool:
    """Put a node's child on one side above it. The node takes the place of its grandchild on the
    side of the descent, and adopts that. So A(B(x, y), z) becomes B(A(x, z), y), or by a rotation
    B(x, A(y, z)). The same move with the two sides exchanged undoes it."""
    left, right, end = _fork(chain, node, chain.count)
    if left < 0:
        return False
    child, other, other_end = (right, left, right) if side == 1 else (left, right, end)
    first, second, last = _fork(chain, child, end)
    if first < 0:
        return False
    adopted, adopted_end = (second, last) if descent == 1 else (first, second)
    upper_left = _append(chain, _append(chain, 0, 0, node), child, first)
    lower = _append(chain, upper_left, first, second) if descent == 1 else upper_left
    lower_left = _append(chain, lower, node, left)
    if side == 1:
        lower_right = _append(chain, lower_left, other, other_end)
        lower_end = _append(chain, lower_right, adopted, adopted_end)
    else:
        lower_right = _append(chain, lower_left, adopted, adopted_end)
        lower_end = _append(chain, lower_right, other, other_end)
    if descent == 0:
        _append(chain, lower_end, second, last)
    log_ratio = _replay_in_order(chain, node, end)
    return (
        log_ratio > -INF
        and _has_new_fork(chain, node, upper_left, lower if descent == 1 else lower_end, end)
        and _has_new_fork(chain, lower, lower_left, lower_right, lower_end)
        and consider(chain, log_ratio)
    )


def _transpose(chain: Chain, node: int) -> bool:
    """Change A(B(w, x), B(y, z)) to B(A(w, y), A(x, z)), which in a decision tree asks two
    questions in the other order (Chipman, George and McCulloch, 1998)."""
    left, right, end = _fork(chain, node, chain.count)
    if left < 0:
        return False
    w, x, _ = _fork(chain, left, end)
    y, z, _ = _fork(chain, right, end)
    size = left - node
    if (w != left + size) | (y != right + size):
        return False
    leader, follower = (left, right) if chain.source.uniform() < 0.5 else (right, left)
    for place in range(size):
        if not _pass_down(chain, node + place, leader + place, follower + place):
            return False
    log_ratio = _replay_swapped(chain, node, x, right, y, z)
    if not log_ratio > -INF:
        return False
    moved = x + z - y
    fits = _has_new_fork(chain, node, left, moved, end) and _has_new_fork(chain, left, w, x, moved)
    return fits and _has_new_fork(chain, moved, moved + size, z, end) and consider(chain, log_ratio)


def _pass_down(chain: Chain, parent: int, leader: int, follower: int) -> bool:
    """Give a parent its child's value, and both children the parent's. If they are numbers the
    children stay as far apart as they were, and otherwise they must be the same."""
    for at in (parent, leader, follower):
        is_alike = chain.has_same_family(chain.pauses[at], chain.pauses[parent])
        if not (is_alike and is_at(chain, at, chain.sites[parent])):
            return False
    above, led, followed = chain.values[parent], chain.values[leader], chain.values[follower]
    passed = above
    if chain.has_density(chain.pauses[parent]):
        passed = chain.from_float(
            chain.float_of(above) + chain.float_of(followed) - chain.float_of(led)
        )
    elif chain.is_int(above) & chain.is_int(led) & chain.is_int(followed):
        passed = chain.from_int(chain.int_of(above) + chain.int_of(followed) - chain.int_of(led))
    elif not chain.is_same(led, followed):
        return False
    edit(chain, parent, led)
    edit(chain, leader, above)
    edit(chain, follower, passed)
    return True
