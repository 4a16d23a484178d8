"""Splitting an item of floats into two near it, and merging two (Richardson and Green, 1997).

One positive value, such as a weight, may be shared out between the two. The others move apart about
their weighted mean. A merge picks its partner by that offset's density, which therefore cancels.
"""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from math import exp, log, pi
from operator import mul, sub

from .chain import with_value
from .local_moves import JointWalk, Position
from .random_collections import Resizing

SHARING = 0.8
"""How often a positive value is shared out, if an item has any."""


class Splitting:
    """One way to split an item, drawn without regard to the run."""

    def __init__(self, walk: JointWalk) -> None:
        self.source = source = walk.chain.source
        positive = [axis for axis, logged in enumerate(walk.logged) if logged]
        shares = positive and source.uniform() < SHARING
        self.shared = positive[source.below(len(positive))] if shares else None
        self.axes = tuple(axis for axis in range(len(walk.logged)) if axis != self.shared)
        self.factor, self.whitening, log_volume = walk.marginal_shape(self.axes)
        self.scale = exp(0.5 + 0.6 * source.normal())
        self.log_height = -log_volume - len(self.axes) * log(self.scale * (2 * pi) ** 0.5)

    def closeness(self, stayer: Position, leaver: Position) -> float:
        """The density of the offset between two items, over that of no offset."""
        offset = [(leaver[axis] - stayer[axis]) / self.scale for axis in self.axes]
        whitened = [sum(map(mul, row, offset)) for row in self.whitening]
        return exp(-0.5 * sum(map(mul, whitened, whitened)))

    def split(self, whole: Position) -> tuple[Position, Position]:
        share = 0.5 if self.shared is None else self.source.uniform()
        stayer, leaver = whole.copy(), whole.copy()
        noise = [self.scale * self.source.normal() for _ in self.axes]
        for axis, row in zip(self.axes, self.factor, strict=True):
            offset = sum(map(mul, row, noise))
            stayer[axis] -= (1 - share) * offset
            leaver[axis] += share * offset
        if self.shared is not None:
            stayer[self.shared] += log(share)
            leaver[self.shared] += log(1 - share)
        return stayer, leaver

    def merge(self, stayer: Position, leaver: Position) -> Position:
        share, total = 0.5, 0.0
        if self.shared is not None:
            low, high = sorted((stayer[self.shared], leaver[self.shared]))
            total = high + log(1 + exp(low - high))
            share = exp(stayer[self.shared] - total)
        whole = [share * x + (1 - share) * y for x, y in zip(stayer, leaver, strict=True)]
        if self.shared is not None:
            whole[self.shared] = total
        return whole

    def stretch(self, whole: Position, stayer: Position, leaver: Position) -> Position:
        """The log Jacobian of a split, for each value that walks by its log."""
        logs = [x + y for x, y in zip(stayer, map(sub, leaver, whole), strict=True)]
        if self.shared is not None:
            logs[self.shared] = whole[self.shared]
        return logs


def split_or_merge(resizing: Resizing, walk: JointWalk) -> bool:
    chain, growth, source = resizing.chain, resizing.growth, resizing.chain.source
    choices, (length, *others) = chain.current.choices, resizing.lengths
    if min(length, length + growth) < 1 or any(other != length for other in others):
        return False
    items = resizing.collection.items_of(resizing.members)
    positions = [each for item in items if (each := walk.position([choices[at] for at in item]))]
    if len(positions) < length:
        return False
    way = Splitting(walk)
    if growth > 0:
        whole = positions[partner := source.below(length)]
        positions[partner], leaver = way.split(whole)
    else:
        leaver = positions.pop(resizing.places[0])
        del items[resizing.places[0]]
    totals = [*accumulate([way.closeness(each, leaver) for each in positions])]
    if not totals[-1] > 1e-100:
        return False
    if growth < 0:
        partner = bisect_right(totals, source.uniform() * totals[-1])
        whole = way.merge(positions[partner], leaver)

    stayer, edited = positions[partner], choices.copy()
    values, entries = walk.values(stayer if growth > 0 else whole), []
    for at, value, newborn in zip(items[partner], values, walk.values(leaver), strict=True):
        edited[at] = with_value(choices[at], value)
        entries.append(with_value(choices[at], newborn))
    script = chain.current._replace(choices=edited)
    if not (replayed := resizing.replay(entries if growth > 0 else (), script)):
        return False
    proposed, item, correction = replayed
    if not {choice[1] for choice in proposed.choices if type(choice[1]) is float} >= {*values}:
        return False
    split = sum(entry[2] for entry in item) + walk.log_jacobian(way.stretch(whole, stayer, leaver))
    split += log(len(positions) / totals[-1]) - way.log_height
    return chain.consider(proposed, correction + growth * split)
