"""Adding, removing, splitting, merging and swapping the items of a collection (Green, 1995)."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, log, pi
from typing import Any

import numpy as np

from ....stdlib.numeric import INF
from .chain import Chain, Entry, Execution, Schedule
from .local_moves import JointWalk, can_walk, replay_with
from .random_collections import RandomCollection, Resizing
from .split_merge import split_or_merge

MOST_REMEMBERED = 200
LEARNT_SHARE = 0.5
"""The share of births that are proposed near an item seen during burn-in."""


class CollectionMoves:
    """The kernels for one kind of collection."""

    def __init__(
        self, chain: Chain, collection: RandomCollection, examples: Sequence[Execution]
    ) -> None:
        self.chain, self.collection = chain, collection
        items = ([e.choices[at] for at in item] for e in examples for item in collection.items(e))
        self.example: list[Entry] = next(items, [])
        continuous = self.example and all(can_walk(e) and type(e[1]) is float for e in self.example)
        self.walk = JointWalk(chain, collection.items, self.example) if continuous else None
        self.seen: list[Any] = []
        """The positions of items that died during burn-in, which are the ones that come and go."""
        self.centres: Any = ()
        self.bandwidth: Any = None
        self.whitening: Any = None
        self.log_height = 0.0
        self.tries, self.successes = [4, 4], [1, 1]
        """During burn-in, of births and deaths and then of splits and merges."""

    def schedule(self) -> Schedule:
        joint: Schedule = [(self.walk, 3)] if self.walk else []
        scaling: Schedule = [(self.rescale, 1.5)] if self.walk and any(self.walk.logged) else []
        return [(self.jump, 8), (self.swap, 0.1), *joint, *scaling]

    def rescale(self) -> bool:
        """Multiply one positive value of every item by the same factor. Weights that are normalised
        have a total that only their prior sees, and that would hold the length back."""
        chain, source = self.chain, self.chain.source
        assert self.walk
        axes = [axis for axis, logged in enumerate(self.walk.logged) if logged]
        axis = axes[source.below(len(axes))]
        places = [item[axis] for item in self.collection.items(chain.current)]
        old = [chain.current.choices[at][1] for at in places]
        if {*map(type, old)} != {float}:
            return False
        step = 1.5 * source.normal() / len(places) ** 0.5
        values = [value * exp(step) for value in old]
        return chain.consider(replay_with(chain, places, values), step * len(places))

    def jump(self) -> bool:
        """Propose one item more or fewer. The way that has worked better is taken more often."""
        chain = self.chain
        if not (starts := self.collection.starts(chain.current)):
            return False
        resizing = Resizing(chain, self.collection, starts)
        births, splits = (self.successes[way] / self.tries[way] for way in (0, 1))
        share = 0.15 + 0.7 * splits / (births + splits)
        if self.walk and chain.source.uniform() < share:
            way, moved = 1, split_or_merge(resizing, self.walk)
        else:
            way, moved = 0, self._add_or_remove(resizing)
        if chain.adapting:
            self.tries[way] += 1
            self.successes[way] += moved
        return moved

    def _add_or_remove(self, resizing: Resizing) -> bool:
        chain, growth = self.chain, resizing.growth
        if not (replayed := resizing.replay(self._propose_item() if growth > 0 else ())):
            return False
        proposed, item, correction = replayed
        moved = chain.consider(proposed, correction - growth * self._log_preference(item))
        if moved and chain.adapting and growth < 0:
            self._remember(item)
        return moved

    def _propose_item(self) -> list[Entry]:
        """An item near one that was seen, or no entries, for a draw from the prior."""
        source, walk = self.chain.source, self.walk
        if not (walk and len(self.centres)) or source.uniform() > LEARNT_SHARE:
            return []
        centre = self.centres[source.below(len(self.centres))]
        values = walk.values((self.bandwidth @ (centre + walk.noise())).tolist())
        return [(like[0], x, 0.0, 0.0) for like, x in zip(self.example, values, strict=True)]

    def _log_preference(self, item: list[Entry]) -> float:
        """The log of an item's density as a newborn, over its prior density."""
        if not (self.walk and len(self.centres)):
            return 0.0
        learnt = -INF
        if (position := self.walk.position(item)) is not None:
            offsets = self.centres - self.whitening @ position
            learnt = np.logaddexp.reduce(-0.5 * (offsets * offsets).sum(1)) + self.log_height
            learnt -= self.walk.log_jacobian(position) + sum(entry[2] for entry in item)
        return float(np.logaddexp(log(1 - LEARNT_SHARE), log(LEARNT_SHARE) + learnt))

    def _remember(self, item: list[Entry]) -> None:
        if self.walk and (position := self.walk.position(item)) is not None:
            self.seen = [*self.seen[-MOST_REMEMBERED:], position]
            self.bandwidth = 0.7 * self.walk.shape
            self.whitening = np.linalg.inv(self.bandwidth)
            self.centres = np.array(self.seen) @ self.whitening.T
            volume = np.linalg.slogdet(self.bandwidth)[1] + 0.5 * len(item) * log(2 * pi)
            self.log_height = -volume - log(len(self.seen))

    def swap(self) -> bool:
        """Propose that two items change places."""
        chain, current = self.chain, self.chain.current
        if len(items := self.collection.items(current)) < 2:
            return False
        one, other = (items[chain.source.below(len(items))] for _ in range(2))
        edited = current.choices.copy()
        for here, there in zip(one, other, strict=True):
            edited[here], edited[there] = edited[there], edited[here]
        first = min(*one, *other)
        proposed = chain.replay(first, current._replace(choices=edited).queues(first))
        if not proposed or proposed.drawn or len(proposed.choices) != len(edited):
            return False
        return self.collection.items(proposed) == items and chain.consider(proposed)
