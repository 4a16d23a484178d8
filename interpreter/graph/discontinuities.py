"""Where the density may jump as a continuous choice moves. It errs towards finding a jump."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

from ...stdlib.numeric import INF
from ...stdlib.registry import OPERATIONS
from .bijectors import bounds
from .densities import is_discrete, log_density
from .factors import Factors, Scored, of_kind, scored
from .matrix_loops import MatrixResult
from .nodes import NEVER, Apply, Constant, Node, Read, Recurrence, Store, constant, operands_of
from .rewrite import replacement, walk
from .statements import (
    Choice,
    DefdistLaw,
    Law,
    MixtureLaw,
    Observation,
    TruncatedLaw,
    Weighting,
    nodes_in,
)


class Discontinuities:
    def __init__(self, factors: Factors) -> None:
        choices = (each.statement for each in of_kind(factors, Choice))
        self._moving: set[Node | Store] = {each for each in choices if each.kind is float}
        self._jumping: set[Node | Store] = set()
        self._seen: set[Node] = set()
        self._follow([each.statement for each in of_kind(factors, Recurrence)])
        rough = [each for each in scored(factors) if self._has_jump(each.statement)]
        self.statements = [each.statement for each in rough]
        """The statements whose weight may jump, to another finite value or to zero."""
        self.count = sum(each.passes for each in rough)
        """How many passes those statements have in all."""

    def moves(self, node: Node) -> bool:
        """Whether a node depends on a continuous choice."""
        self._classify([node])
        return node in self._moving

    def _follow(self, states: list[Recurrence]) -> None:
        found = -1
        while found < len(self._moving) + len(self._jumping):
            found = len(self._moving) + len(self._jumping)
            self._seen.clear()
            for state in states:
                self._classify([state.step])
                # The pivots of an elimination jump, but its result does not.
                causes = state.operands if isinstance(state, MatrixResult) else [state.step]
                for marked in self._moving, self._jumping:
                    if not marked.isdisjoint(causes):
                        marked.add(state)

    def _classify(self, roots: Iterable[Node]) -> None:
        moving, jumping = self._moving, self._jumping
        for node in walk(roots, lambda node: not node.fixed and node not in self._seen):
            self._seen.add(node)
            causes: list[object] = [*node.operands, *([node.store] if type(node) is Read else ())]
            if moving.isdisjoint(causes):
                continue
            moving.add(node)
            op = node.op if type(node) is Apply else None
            if op == "select" and self._arms_meet(*node.operands):
                causes = causes[1:]
            elif op == "mul":
                causes = _factors_of_kink(*node.operands) or causes
            rounds = op == "int" and node.operands[0].kind is float
            if rounds or (op and OPERATIONS[op].jumps) or not jumping.isdisjoint(causes):
                jumping.add(node)

    def _arms_meet(self, test: Node, then: Node, otherwise: Node) -> bool:
        """Whether the arms are equal where the test changes, as in a maximum."""
        sides = operands_of("lt", test) or operands_of("le", test)
        if not sides or not self._jumping.isdisjoint(sides):
            return False
        left, right = sorted(sides, key=lambda side: (not side.fixed, side.serial))
        first, second = map(replacement({right: left}), (then, otherwise))
        if type(first) is Constant and type(second) is Constant:
            return math.isclose(first.value, second.value, rel_tol=1e-9)
        return first is second

    def _has_jump(self, statement: Scored) -> bool:
        nodes = [statement.guard]
        if isinstance(statement, Weighting):
            nodes.append(statement.log_weight)
        else:
            nodes += nodes_in(statement.value) + self._parts(statement.law, statement)
        self._classify(nodes)
        return not self._jumping.isdisjoint(nodes)

    def _parts(self, law: Law, statement: Choice | Observation) -> list[Node]:
        """A law's parameters, and tests of whether the value is in its support."""
        value = statement.value
        if not isinstance(value, Node):
            return nodes_in(law)
        edges = []
        low, high = bounds(law)
        if not (is_discrete(law) or (isinstance(statement, Choice) and law is statement.law)):
            edges += [] if _at_least(value, low) else [low <= value]
            edges += [] if high is constant(INF) else [value <= high]
        match law:
            case MixtureLaw(weights, parts):
                nodes = [*edges, *weights]
                for part in parts:
                    shares = bounds(part) == (low, high)
                    nodes += nodes_in(part) if shares else self._parts(part, statement)
                return nodes
            case TruncatedLaw():
                return edges + nodes_in(replace(law, log_mass=constant(0.0)))
            case DefdistLaw():
                density = log_density(law, value)
                bounded = (low, high) != (NEVER, constant(INF))
                if bounded and NEVER in (arms := operands_of("select", density)):
                    return [*edges, *arms[1:]]
                return [*edges, density]
        return edges + nodes_in(law)


def _factors_of_kink(left: Node, right: Node) -> list[object]:
    """The parts of a number times a slope that changes with its sign, which does not jump."""
    for number, slope in (left, right), (right, left):
        if arms := operands_of("select", slope):
            sides = operands_of("lt", arms[0]) or operands_of("le", arms[0])
            if sides and {*sides} in ({number, constant(0.0)}, {*operands_of("sub", number)}):
                return [number, *arms[1:]]
    return []


def _at_least(value: Node, low: Node) -> bool:
    if type(low) is not Constant:
        return False
    if type(value) is Read and isinstance(value.store, Choice) and not value.store.event:
        least = bounds(value.store.law)[0]
        return low.value == -INF or (type(least) is Constant and least.value >= low.value)
    return bool(low.value == -INF or (low.value <= 0 and operands_of("exp", value)))
