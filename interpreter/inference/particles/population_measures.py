"""How widely a population's particles are spread, and how much its chains' states are worth."""

from __future__ import annotations

from collections.abc import Sequence
from math import isclose
from typing import Any

import numpy as np

from .differential_evolution import Key, Particle


def spread_of(values: Sequence[Any]) -> float:
    """The standard deviation, which for copies of one number is 0 and not a rounding error."""
    return float(np.std([each - values[0] for each in values]))


def scales_among(guides: Sequence[dict[Key, Any]]) -> frozenset[Key]:
    def spans(key: Key) -> bool:
        values = [guide[key] for guide in guides if key in guide]
        return all(type(each) is float and each > 0 for each in values) and np.log(values).std() > 2

    return frozenset(filter(spans, {key for guide in guides for key in guide}))


def _has_collapsed(particles: list[Particle]) -> bool:
    """Whether a continuous choice has the same value in every particle, to within rounding."""
    for key, (first, _) in particles[0].choices.items():
        if getattr(key[2], "kind", None) is float and all(
            key in each.choices and isclose(each.choices[key][0], first, rel_tol=1e-14)
            for each in particles
        ):
            return True
    return False


def effective_states(chains: list[list[Particle]]) -> float:
    """Of the states of some chains, judged by how far the chains' means differ."""
    length = min(map(len, chains))
    features = np.array([[each.features() for each in chain[:length]] for chain in chains])
    between, whole = features.mean(axis=1).var(axis=0), features.var(axis=(0, 1))
    varied = whole > 1e-20 * (features**2).mean(axis=(0, 1))
    if _has_collapsed([particle for chain in chains for particle in chain]):
        return 1.0
    if not varied.any():  # Nothing shows that a chain's states are worth more than its start.
        return len(chains)
    return len(chains) / float((between[varied] / whole[varied]).max(initial=1 / length))
