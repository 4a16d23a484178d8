"""Proposals for choices that are vectors or matrices. These run in Python on either engine."""

from __future__ import annotations

from typing import Any

from ....stdlib.distributions.array_family import ArrayFamily
from ....stdlib.distributions.counts_and_permutations import Permutation
from ....stdlib.distributions.multivariate import Dirichlet
from ....stdlib.distributions.ordered import Ordered
from ....stdlib.matrix.arrays import floats, frozen
from ....stdlib.run_state import current_run
from ....stdlib.values import Value, Vector, realize


def step_array(law: Any, value: Value, step: float) -> Value:
    """A value near another by a symmetric step, or nil if the distribution has no such steps."""
    source = current_run().random
    if type(law) is Permutation:
        items = [*realize(value)]
        items.insert(source.below(len(items)), items.pop(source.below(len(items))))
        return Vector(tuple(items))
    if not isinstance(law, ArrayFamily | Ordered) or law.discrete or not law.proper:
        return None
    # The gap between two draws is symmetric, and keeps a matrix symmetric.
    moved = floats(value) + step * (floats(law.sample(source)) - floats(law.sample(source)))
    return Vector(tuple(moved.tolist())) if moved.ndim == 1 else frozen(moved)


def count_shares(law: Any) -> int:
    """The size of a Dirichlet distribution, or 0 for any other."""
    return law.size if type(law) is Dirichlet else 0
