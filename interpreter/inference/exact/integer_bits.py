"""Writing a wide uniform integer as its bits, if it is only added up and compared."""

from __future__ import annotations

from dataclasses import replace

from ....stdlib.distributions.integers import Flip, UniformDiscrete
from ...graph.nodes import TRUE, Apply, Node, apply, constant, select
from ...graph.rewrite import Rewrite, rewriter, walk
from ...graph.statements import Choice, Graph, ScalarLaw, Statement, nodes_in, rewrite_in_place
from ...graph.symbolic_values import mapped, nodes_of
from ...graph.unroll import unroll
from ..bitblast.comparators import BinaryNumber, coupled_numbers, running_total

WIDE = 256
_EXACT = 2**50
"""Totals are floats, which hold whole numbers of this size exactly."""


def with_bits(graph: Graph) -> Graph:
    """The same model, from a graph that has no plates."""
    if any(map(_is_wide, graph.choices)):
        graph = unroll(graph)  # A copy, whose statements may be changed.
    wide = {each.entry: each for each in graph.choices if _is_wide(each)}
    bits = {entry: _bits(choice) for entry, choice in wide.items()}
    while wide:
        numbers = {entry: bits[entry][1] for entry in wide}
        compared: list[frozenset[Node]] = []
        rewrite = _comparing(numbers, compared)
        roots = nodes_of((graph.result, graph.predicts))
        roots += (node for statement in graph.body for node in nodes_in(statement))
        unsuited = set(walk(map(rewrite, roots))) | coupled_numbers(compared, wide)
        if unsuited.isdisjoint(wide):
            rewrite_in_place(graph.body, rewrite)
            coins = [pair for entry in wide for pair in enumerate(bits[entry][0][::-1])]
            body: list[Statement] = [coin for _, coin in sorted(coins, key=lambda pair: -pair[0])]
            replaced = set(wide.values())
            body += (each for each in graph.body if each not in replaced)
            result, predicts = mapped((graph.result, graph.predicts), rewrite)
            return replace(graph, body=tuple(body), result=result, predicts=predicts)
        wide = {entry: choice for entry, choice in wide.items() if entry not in unsuited}
    return graph


def _is_wide(choice: Choice) -> bool:
    law = choice.law
    uniform = isinstance(law, ScalarLaw) and law.family is UniformDiscrete
    fixed = all(node.fixed for node in nodes_in(law))
    return uniform and fixed and WIDE < choice.high - choice.low < _EXACT


def _bits(choice: Choice) -> tuple[list[Choice], BinaryNumber]:
    """While the bits so far are those of the greatest value, the next is less likely to be set."""
    greatest = int(choice.high - choice.low)
    level: Node = TRUE
    coins, digits = [], []
    for place in reversed(range(greatest.bit_length())):
        value, left = 1 << place, greatest % (2 << place) + 1
        chance = select(level, max(left - value, 0) / left, 0.5)
        coins.append(coin := Choice(choice.site, TRUE, ScalarLaw(Flip, (chance,)), bool))
        digits.append((float(value), coin.entry))
        level &= coin.entry if greatest & value else TRUE
    return coins, BinaryNumber(constant(float(choice.low)), digits, 1.0)


def _comparing(numbers: dict[Node, BinaryNumber], compared: list[frozenset[Node]]) -> Rewrite:
    def rule(node: Node) -> Node:
        if type(node) is not Apply or node.op not in ("lt", "le", "eq"):
            return node
        left, right = node.operands
        if left.kind is not int or max(-left.low, left.high, -right.low, right.high) > _EXACT:
            return node
        found = running_total(left - right, numbers)
        if found is None:
            return node
        compared.append(frozenset(walk([left, right], lambda each: each.kind is int)) & {*numbers})
        return apply(node.op, found[0], 0.0)

    return rewriter(rule, lambda node: not node.fixed)
