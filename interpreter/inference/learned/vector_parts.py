"""A vector, or a simulator's noise, as a pause for each independent number that makes it up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from ....stdlib.distributions import Distribution
from ....stdlib.distributions.array_operations import NUMPY
from ....stdlib.distributions.continuous import Beta, Normal
from ....stdlib.distributions.multivariate import Dirichlet, MultivariateNormal
from ....stdlib.noise.streams import NOISE, Layout
from ....stdlib.random import Source
from ....stdlib.run_state import Run
from ....stdlib.values import Value, vector_of
from ...runtime.pauses import ADDRESS, DISTRIBUTION, RESUME, Pause, site_of
from ...syntax.core_tree import Site

_STANDARD = Normal(0.0, 1.0)
_LEAST_CONCENTRATION = 0.5
"""Below it, breaking a stick would too often round a share to 0."""
_MOST_NOISE = 128
"""Streams with more numbers than this in all are left to the prior."""


class VectorParts(NamedTuple):
    priors: Sequence[Distribution]
    assemble: Callable[[Sequence[Value]], Value]
    streams: Sequence[int] = ()
    """For noise, a number for the generator's method that reads each part."""


def noise_parts(layouts: Mapping[str, Layout], source: Source) -> dict[str, VectorParts | None]:
    return {place: _parts_of_layout(layout, source) for place, layout in layouts.items()}


def _parts_of_layout(layout: Layout, source: Source) -> VectorParts | None:
    """The first numbers of some streams. Any layout is exact, since the rest follow from a seed."""
    kept: dict[str, int] = {}
    for name, count in sorted(layout.items(), key=lambda each: each[::-1]):
        if count + sum(kept.values()) <= _MOST_NOISE:
            kept[name] = count
    streams = [crc32(name.encode()) % 997 for name, count in kept.items() for _ in range(count)]

    def assemble(numbers: Sequence[float]) -> Value:
        return NOISE.sample(source).with_head(kept, np.array(numbers))

    return VectorParts([_STANDARD] * len(streams), assemble, streams) if streams else None


def parts_of(distribution: Any) -> VectorParts | None:
    """Independent numbers from which a vector with this distribution is made, if any are known."""
    if type(distribution) is MultivariateNormal:
        mean, factor = distribution.arguments
        return VectorParts(
            [_STANDARD] * distribution.size,
            lambda noise: vector_of((mean + NUMPY.colour(factor, np.array(noise))).tolist()),
        )
    if type(distribution) is Dirichlet and distribution.size > 1:
        alpha = distribution.arguments[0].tolist()
        if min(alpha) >= _LEAST_CONCENTRATION:
            later = [*accumulate(alpha[:0:-1])][::-1]
            return VectorParts([*map(Beta, alpha, later)], _break_stick)
    return None


def _break_stick(breaks: Sequence[float]) -> Value:
    shares, left = [], 1.0
    for each in breaks:
        shares.append(left * each)
        left *= 1 - each
    return vector_of([*shares, left])


def first_part(pause: Pause, noises: Mapping[str, VectorParts | None]) -> Pause:
    """The pause at the first part of a choice, or the pause itself if its value has no parts.

    `noises` has the parts of each `(rng)`, by its position.
    """
    law = pause[DISTRIBUTION]
    parts = noises.get(str(site_of(pause).position)) if law is NOISE else parts_of(law)
    return _next_part(pause, parts, ()) if parts else pause


def _next_part(whole: Pause, parts: VectorParts, values: tuple[Value, ...]) -> Pause:
    resume = _part_resumer(site_of(whole), parts.streams[len(values)] if parts.streams else 0)
    return resume, whole[ADDRESS], parts.priors[len(values)], 0.0, whole, parts, values


def is_part(pause: Pause) -> bool:
    return hasattr(pause[RESUME], "stream")


def whole_score(pause: Pause, value: Value) -> float:
    """What a part adds to the log joint density: nothing, until it completes its vector."""
    whole, parts, earlier = pause[-3:]
    if parts.streams or len(earlier) + 1 < len(parts.priors):
        return 0.0
    return float(whole[DISTRIBUTION].score(parts.assemble((*earlier, value))))


@lru_cache(1024)
def _part_resumer(site: Site, stream: int) -> Callable[[Run, Pause, Value], Pause]:
    def resume(run: Run, pause: Pause, value: Value) -> Pause:
        whole, parts, earlier = pause[-3:]
        if len(values := (*earlier, value)) < len(parts.priors):
            return _next_part(whole, parts, values)
        return whole[RESUME](run, whole, parts.assemble(values))  # type: ignore[no-any-return]

    vars(resume).update(site=site, stream=stream)
    return resume
