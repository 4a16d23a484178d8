"""Proposals for choices that are vectors or matrices. These run in Python on either engine."""

from __future__ import annotations

from typing import Any

from ....stdlib.distributions.array_family import ArrayFamily
from ....stdlib.distributions.counts_and_permutations import Permutation
from ....stdlib.distributions.multivariate import Dirichlet
from ....stdlib.distributions.ordered import Ordered
from ....stdlib.matrix.arrays import floats, frozen
from ....stdlib.numeric import log
from ....stdlib.run_state import current_run
from ....stdlib.values import Value, Vector, realize
from .chain import MOST_ITEMS


def step_array(law: Any, value: Value, step: float) -> Value:
    """A value near another by a symmetric step, or nil if the distribution has no such steps."""
    source = current_run().random
    if type(law) is Permutation:
        items = [*realize(value)]
        items.insert(source.below(len(items)), items.pop(source.below(len(items))))
        return Vector(tuple(items))
    if not isinstance(law, ArrayFamily | Ordered) or law.discrete or not law.proper:
        return None
    # The gap between two draws is symmetric, and keeps a sum of 1 or a symmetric matrix.
    moved = floats(value) + step * (floats(law.sample(source)) - floats(law.sample(source)))
    return Vector(tuple(moved.tolist())) if moved.ndim == 1 else frozen(moved)


def count_misfit(law: Any, shares: Value, _: None) -> int:
    """By how much the length of some shares differs from that of a Dirichlet distribution."""
    return len(floats(law.parameters[0])) - len(shares) if type(law) is Dirichlet else 1


def pack_change(growth: int, place: int, other: int) -> int:
    """A change to an index set as one number. `other` is the item that changes places with the one
    at `place`, or the parent among the fewer items, or -1."""
    return ((growth + 1) * MOST_ITEMS + place) * MOST_ITEMS + other + 1


def _unpack_change(change: int) -> tuple[int, int, int]:
    rest, other = divmod(change, MOST_ITEMS)
    growth, place = divmod(rest, MOST_ITEMS)
    return growth - 1, place, other - 1


def changed_shares(law: Any, shares: Value, change: int) -> Value:
    """A Dirichlet draw after a change to its items, or nil. A newborn takes a uniform part of its
    parent's share, or with no parent a part of all that is Beta(1, their number)."""
    (growth, place, other), uniform = _unpack_change(change), current_run().random.uniform
    if type(law) is not Dirichlet:
        return None
    made: list[float] = floats(shares).tolist()
    larger = len(made) + max(growth, 0)
    if place >= larger or other >= larger - abs(growth) or len(made) + growth < 1:
        return None
    if growth == 0:
        made[place], made[other] = made[other], made[place]
    elif other >= 0:
        share = made[other] * uniform() if growth > 0 else -made.pop(place)
        made[other] -= share
    else:
        share = 1 - uniform() ** (1 / len(made)) if growth > 0 else made.pop(place)
        total = sum(made) / (1 - share if growth > 0 else 1)
        made = [each / total for each in made] if total > 0 else made
    if growth > 0:
        made.insert(place, share)
    return Vector(tuple(made))


def log_share_stretch(_: Any, fewer_shares: Value, change: int) -> float:
    """The log of the Jacobian of such a birth, over the density of its proposal."""
    other = _unpack_change(change)[2]
    return log(floats(fewer_shares)[other] if other >= 0 else 1 / len(fewer_shares))
