"""A result that adds up over a scan, as a running total, so that particles need not keep paths."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...graph.nodes import Node, Recurrence, Sum, constant, index, read, select
from ...graph.rewrite import random_reads, rewriter, substitution
from ...graph.statements import Plate, Statement, stores_made
from ...llvm.steps import Step, rewritten_steps
from .markov_blankets import lag_of


def with_running_totals(
    body: Sequence[Statement], recording: Sequence[Step]
) -> tuple[list[Statement], list[Step]]:
    """The same body with more recurrences, and steps that record the same result from them."""
    extended = [*body]

    def rule(node: Node) -> Node:
        if type(node) is not Sum or node.axes:
            return node
        for place, plate in enumerate(extended):
            if isinstance(plate, Plate) and node.operands[1] is constant(plate.axis.size):
                counter = index(plate.axis)
                term = substitution({node.axis: counter})(node.operands[0])
                if _known_in_its_pass(term, plate):
                    total = Recurrence(node.kind, (plate.axis,))
                    total.step = select(counter.equals(0), 0, read(total, counter - 1)) + term
                    extended[place] = replace(plate, recurrences=(*plate.recurrences, total))
                    return read(total, plate.axis.size - 1)
        return node

    steps = rewritten_steps(recording, rewriter(rule, lambda node: not node.fixed))
    return extended, steps


def _known_in_its_pass(term: Node, plate: Plate) -> bool:
    own = stores_made([plate])
    return all(
        node.store in own and lag_of(node, plate.axis) < plate.axis.size
        for node in random_reads([term])
    )
