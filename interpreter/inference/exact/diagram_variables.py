"""Choosing the values that a diagram remembers.

Its variables are the choices, and those nodes that sum up several variables in fewer values, as a
running total does. Once such a node is known, what went into it can be forgotten.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import prod

import numpy as np

from ...graph.nodes import Apply, Node, Read
from ...graph.rewrite import random_nodes
from .counting_problem import Problem, Record, Values

Scope = frozenset[Node]

SMALL_TABLE = 64
"""So few combinations cost less to list than another variable would."""
MOST_ALIKE = 4
"""More numbers than this made from the same variables, such as the points of a fitted line, say
as much as those variables do."""
_MANY = 1e30
_NOTHING = Scope()


class DiagramVariables:
    """`domains` lists the values of choices, booleans and small ints. Any table may take up such a
    variable by trying them all. Other variables are only ever worked out, in a single table."""

    def __init__(self, problem: Problem, records: Iterable[Record]) -> None:
        self.pinned = problem.pinned()
        """These are constants and no variables, so they tie no tables together."""
        self.contents = {
            choice.store: value for choice, value in self.pinned.items() if type(choice) is Read
        }
        choices = {key: each for key, each in problem.domains.items() if key not in self.pinned}
        groups = [*((term.log, term.hits) for term in problem.terms), *records]
        nodes = random_nodes(node for group in groups for node in group)
        self.derived = _Summaries(choices).among(nodes, groups)
        self.domains = dict(choices)
        self._scopes: dict[Node, Scope] = {}
        self.definitions: dict[Node, Scope] = {}
        """The variables from which each derived one is worked out."""
        self.times = {choice: place for place, choice in enumerate(choices)}
        """The place of the last choice that each variable depends on."""
        for node in nodes:
            scope = self.behind(node.operands)
            if node in self.derived:
                self.definitions[node] = scope
                self.times[node] = max(map(self.times.__getitem__, scope))
                if node.kind is bool:
                    self.domains[node] = np.array([False, True])
                elif node.kind is int and node.high - node.low < SMALL_TABLE:
                    self.domains[node] = np.arange(int(node.low), int(node.high) + 1)
            self._scopes[node] = Scope([node]) if node in self.derived or node in choices else scope

    def behind(self, nodes: Iterable[Node]) -> Scope:
        """The variables that some nodes are functions of."""
        return _union(self._scopes.get(node, _NOTHING) for node in nodes)


def _union(scopes: Iterable[Scope]) -> Scope:
    whole = _NOTHING
    for scope in scopes:
        if not scope <= whole:
            whole = whole | scope if whole else scope
    return whole


class _Summaries:
    """Finds the nodes worth remembering, by rough counts of the values that nodes take."""

    def __init__(self, choices: Mapping[Node, Values]) -> None:
        self.choices = choices
        self.scopes: dict[Node, Scope] = {}
        self.sizes: dict[Node, float] = {}
        self.found: dict[Scope, list[Node]] = defaultdict(list)
        self.inputs: dict[Node, Scope] = {}
        self.useful: set[Node] = set()
        """Those that are somewhere needed without all that they are made from."""

    def among(self, nodes: list[Node], groups: Sequence[Record]) -> set[Node]:
        users = Counter(operand for node in nodes for operand in set(node.operands))
        users.update({node for group in groups for node in group})
        for node in nodes:
            if node in self.choices:
                self.scopes[node], self.sizes[node] = Scope([node]), len(self.choices[node])
                continue
            scope = self.scopes[node] = self.meeting(node.operands)
            self.sizes[node] = min(self.size(node), self.combinations(scope))
            if users[node] > 1:
                self.consider(node)
        for group in groups:
            self.useful |= self.meeting(group)
        return {
            node
            for scope, alike in self.found.items()
            for node in alike
            if node in self.useful
            and (len(alike) <= MOST_ALIKE or len(scope) > 2 * MOST_ALIKE or node.kind is bool)
        }

    def meeting(self, operands: Sequence[Node]) -> Scope:
        """The scope of some nodes, after summing up any that meets other variables here."""
        random = [each for each in operands if not each.fixed]
        scope = self.joint(random)
        if len(scope) > 2 and self.combinations(scope) > SMALL_TABLE:
            for each in random:
                if len(self.scopes[each]) < len(scope):
                    self.consider(each)
            scope = self.joint(random)
        if len(scope) > 1:
            self.useful |= scope
        return scope

    def joint(self, nodes: Sequence[Node]) -> Scope:
        scope = _union(map(self.scopes.__getitem__, nodes))
        implied = [each for each in scope if each in self.inputs and self.inputs[each] <= scope]
        return scope.difference(implied) if implied else scope

    def consider(self, node: Node) -> None:
        scope = self.scopes[node]
        if len(scope) > 1 and self.sizes[node] < self.combinations(scope) / (
            2 if node.kind is float else 1
        ):
            self.found[scope].append(node)
            self.inputs[node] = scope
            self.scopes[node] = Scope([node])

    def combinations(self, scope: Scope) -> float:
        return prod((self.sizes[each] for each in scope), start=1.0)

    def size(self, node: Node) -> float:
        if node.kind is bool:
            return 2
        sizes = [1 if each.fixed else self.sizes[each] for each in node.operands]
        op = node.op if type(node) is Apply else None
        if op in ("select", "pick"):
            size = sum(sizes[1:])
        elif op in ("add", "sub", "min", "max"):
            size = sum(sizes) - 1  # Sums of numbers on a grid stay on it.
        else:
            size = prod(sizes, start=1.0)
        return min(size, node.high - node.low + 1, _MANY)
