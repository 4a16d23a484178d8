"""A result that adds up over a scan, as a running total, so that particles need not keep paths."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph.factors import AnyFactor, Factors, GraphFactor, by_plate, variables
from ...graph.nodes import Axis, Node, Recurrence, Sum, constant, index, read, select
from ...graph.rewrite import random_reads, rewriter, substitution
from ...llvm.loop_ir import Step, rewritten_steps
from .markov_blankets import lag_of


def with_running_totals(
    factors: Factors, recording: Sequence[Step]
) -> tuple[list[AnyFactor], list[Step]]:
    """The factors with more recurrences, and steps that record the same result from those."""
    groups = [*by_plate(factors)]

    def rule(node: Node) -> Node:
        if type(node) is not Sum or node.axes:
            return node
        for plate, group in groups:
            if plate and node.operands[1] is constant(plate.axis.size):
                counter = index(plate.axis)
                term = substitution({node.axis: counter})(node.operands[0])
                if _known_in_its_pass(term, plate.axis, group):
                    total = Recurrence(node.kind, (plate.axis,))
                    total.step = select(counter.equals(0), 0, read(total, counter - 1)) + term
                    group.append(GraphFactor(total, plates=(plate,)))
                    return read(total, plate.axis.size - 1)
        return node

    steps = rewritten_steps(recording, rewriter(rule, lambda node: not node.fixed))
    return [each for _, group in groups for each in group], steps


def _known_in_its_pass(term: Node, axis: Axis, inside: Factors) -> bool:
    own = variables(inside)
    return all(
        node.store in own and lag_of(node, axis) < axis.size for node in random_reads([term])
    )
