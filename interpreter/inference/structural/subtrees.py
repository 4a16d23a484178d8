"""Moves of a tree that a recursive function makes, which keep everything outside one subtree.

A node is a call that begins with a choice at a given address, and its subtree is the choices made
before that call returns. The frames of paused runs show which calls are in progress.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import log
from typing import Any

from ...runtime.pauses import ADDRESS, Pause
from .chain import Chain, Entry, Execution, Schedule

_CALLER = 4
"""The place in a pause of the frame to which its call returns. That frame's own is at place 1."""
MOST_BRANCHES = 3
"""A subtree is wrapped as, or unwrapped from, one of a node's first so many children."""
MOST_NODES = 200


def is_within(pause: Pause, node: Pause) -> bool:
    """Whether a pause comes before the return of the call that another is in."""
    frame, goal = pause[_CALLER], node[_CALLER]
    while frame is not goal and frame is not None:
        frame = frame[1]
    return frame is goal


def subtree_end(choices: Sequence[Entry], index: int) -> int:
    node, end = choices[index][0], index + 1
    while end < len(choices) and is_within(choices[end][0], node):
        end += 1
    return end


def is_child(pause: Pause, node: Pause) -> bool:
    return pause[ADDRESS] == node[ADDRESS] and pause[_CALLER][1] is node[_CALLER]


def children(choices: Sequence[Entry], index: int) -> list[int]:
    """The indexes of the first choices of the calls that a node makes to its own function."""
    found, at, end = [], index + 1, subtree_end(choices, index)
    while at < end:
        if is_child(choices[at][0], choices[index][0]):
            found.append(at)
            at = subtree_end(choices, at)
        else:
            at += 1
    return found


def find_trees(examples: Sequence[Execution]) -> dict[Any, int]:
    """The address at which each branching recursion begins, with the most children of a node."""
    found: dict[Any, int] = {}
    for example in examples:
        choices = example.choices[:MOST_NODES]
        for index, (pause, *_) in enumerate(choices):
            first = index == 0 or choices[index - 1][0][_CALLER] is not pause[_CALLER]
            if first and (count := min(len(children(choices, index)), MOST_BRANCHES)) > 1:
                found[pause[ADDRESS]] = max(count, found.get(pause[ADDRESS], 0))
    return found


class TreeMoves:
    """The kernels for the nodes at one address."""

    def __init__(self, chain: Chain, address: Any, branches: int) -> None:
        self.chain, self.address, self.branches = chain, address, branches

    def schedule(self) -> Schedule:
        return [(self.regrow, 6), (self.wrap_or_unwrap, 6)]

    def _pick_node(self) -> int | None:
        nodes = self.chain.current.places(self.address)
        return nodes[self.chain.source.below(len(nodes))] if nodes else None

    def _consider(self, proposed: Execution | None) -> bool:
        if not proposed:
            return False
        before, after = (len(each.places(self.address)) for each in (self.chain.current, proposed))
        return self.chain.consider(proposed, log(before / after))

    def regrow(self) -> bool:
        """Draw a subtree afresh."""
        if (index := self._pick_node()) is None:
            return False
        current = self.chain.current
        node, later = current.choices[index][0], current.queues(subtree_end(current.choices, index))
        return self._consider(self.chain.replay(index, later, lambda pause: is_within(pause, node)))

    def wrap_or_unwrap(self) -> bool:
        """Make a subtree the child of a fresh node, or put a child in the place of its parent."""
        if (index := self._pick_node()) is None:
            return False
        chain, choices = self.chain, self.chain.current.choices
        branch, end = chain.source.below(self.branches), subtree_end(choices, index)
        if chain.source.below(2):
            kept = choices[index:end]
            proposed = chain.replay(index, chain.current.queues(index), _Graft(kept[0][0], branch))
            if not proposed or branch >= len(below := children(proposed.choices, index)):
                return False
            place = below[branch]
        else:
            if branch >= len(below := children(choices, index)):
                return False
            kept, place = choices[below[branch] : subtree_end(choices, below[branch])], index
            script = chain.current._replace(choices=kept + choices[end:])
            if not (proposed := chain.replay(index, script.queues())):
                return False
        taken = proposed.choices[place : subtree_end(proposed.choices, place)]
        same = [each[0][ADDRESS] for each in taken] == [each[0][ADDRESS] for each in kept]
        return same and self._consider(proposed)


class _Graft:
    """Says which choices are fresh: all those of a node, but for the subtree of one child."""

    def __init__(self, node: Pause, branch: int) -> None:
        self.node, self.ahead = node, branch + 1
        self.child: Pause | None = None

    def __call__(self, pause: Pause) -> bool:
        if self.child and is_within(pause, self.child):
            return self.ahead != 0
        if is_child(pause, self.node):
            self.child, self.ahead = pause, self.ahead - 1
            return self.ahead != 0
        return is_within(pause, self.node)
