"""Proposals for a simulator's noise that are reversible under its prior, so that their ratio is 1.

Most mix fresh normals into some of the noise, which is the preconditioned Crank-Nicolson step of
Cotter, Roberts, Stuart and White (2013). A layout says which numbers may move. It must not depend
on the run that is being moved.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from math import sqrt
from typing import Any, Literal

import numpy as np

from ....stdlib.noise.streams import NOISE, Floats, Layout, Noise
from ....stdlib.random import Source

Edit = Literal["redraw", "blend", "reverse", "insert", "delete", "keep sum", "keep difference"]
TRADES: tuple[Edit, ...] = ("keep sum", "keep difference")

_REMEMBERED = 6


def blended(numbers: Floats, size: float, source: Source) -> Floats:
    """Standard normals after a step of a size up to 1, which replaces them."""
    return sqrt(1 - size * size) * numbers + size * source.generator.standard_normal(len(numbers))


def _spliced(noise: Noise, layout: Layout, source: Source) -> Noise:
    """Noise with a few draws put in or taken out, so that the later ones come sooner or later.
    That gives a rejection loop another try, or a process another event."""
    names = [*layout]
    if source.uniform() < 0.5:
        names = [names[source.below(len(names))]]
    width, is_added = 1 + int(2.5 * source.uniform() ** 2), source.uniform() < 0.5
    at = source.below(max(layout[name] for name in names))
    own = {name: layout[name] for name in names}
    return edited(noise, own, "insert" if is_added else "delete", at, width, source)


def edited(noise: Noise, layout: Layout, edit: Edit, at: int, width: int, source: Source) -> Noise:
    """Noise with the same edit to each stream of a layout, in so many numbers from a place."""
    for name, count in layout.items():
        first, last = max(at, 0), at + width
        if last > count and edit in ("insert", "delete"):
            continue
        numbers = noise.head(own := {name: max(count, last)})
        if edit == "insert":
            numbers[last:] = numbers[first:-width].copy()
        elif edit == "delete":
            numbers[first:-width], first, last = numbers[last:].copy(), count - width, count
        block = numbers[first:last]
        if edit == "reverse":
            block[:] = block[::-1].copy()
        else:
            block[:] = blended(block, 0.3 if edit == "blend" else 1, source)
        noise = noise.with_head(own, numbers)
    return noise


def traded(noise: Noise, layout: Layout, edit: Edit, at: int, width: int, source: Source) -> Noise:
    """Noise whose two streams have a new block, with the same sums or differences as before. One
    more birth and one more death then leave a population as it was."""
    own = dict.fromkeys(layout, at + width)
    numbers = noise.head(own).reshape(2, -1)
    way = np.array([1, -1 if edit == "keep sum" else 1]) / sqrt(2)
    free = way @ (block := numbers[:, max(at, 0) :])
    block += np.outer(way, blended(free, 1, source) - free)
    return noise.with_head(own, numbers.ravel())


def nudged(noise: Noise, layout: Layout, source: Source) -> Noise:
    """Noise with a change to one draw, two neighbours, a block, all of them, or the seed."""
    numbers, way = noise.head(layout), source.uniform()
    if way < 0.1 or not len(numbers):
        return NOISE.sample(source).with_head(layout, numbers)
    if source.uniform() < 0.3:
        return _spliced(noise, layout, source)
    count, size = len(numbers), min(2 * 0.03 ** source.uniform(), 1)
    first = source.below(count)
    if way < 0.4 and (second := first + 1 + int(source.uniform() < 0.3)) < count:
        # Their sum stays, and so does all that follows if the simulator adds up its draws.
        gap = (numbers[first] - numbers[second]) / sqrt(2)
        shift = (sqrt(1 - size * size) * gap + size * source.normal() - gap) / sqrt(2)
        numbers[first] += shift
        numbers[second] -= shift
    elif way < 0.8:
        block = slice(first, first + (1 if way < 0.6 else round(count ** source.uniform())))
        numbers[block] = blended(numbers[block], size, source)
    else:
        numbers = blended(numbers, size * size, source)
    return noise.with_head(layout, numbers)


class NoiseProposals:
    """A chain's proposals. It learns each address's layouts ever more seldom, as MH allows."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.picks = Counter[Any]()
        self.layouts = defaultdict[Any, list[Layout]](list)

    def propose(self, address: Any, noise: Noise) -> Noise:
        self.picks[address] = picks = self.picks[address] + 1
        layouts = self.layouts[address]
        if not picks & (picks - 1):
            layouts[:] = *layouts[1 - _REMEMBERED :], dict(noise.used)
        if self.source.uniform() < 0.1:
            return NOISE.sample(self.source)
        return nudged(noise, layouts[self.source.below(len(layouts))], self.source)
