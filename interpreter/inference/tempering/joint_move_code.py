"""The machine code of a graph under tempering: powered scores, and moves of several choices.

A choice's signature is a checksum of its law's parameters. A joint move changes one entry, then
draws afresh each later one whose signature has changed. The move back would draw the same entries,
so their densities cancel against the proposal, as when a single choice is drawn from its prior.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from ...graph.evaluation import in_order, values_of
from ...graph.factors import AnyFactor, of_kind
from ...graph.nodes import Node, index, read, real, select
from ...graph.rewrite import NodeArray
from ...graph.statements import Choice, Graph, Observation, nodes_in
from ...llvm import FLOATS, SOURCE, Floats
from ...llvm.graph_emitter import GraphEmitter
from ...llvm.loop_ir import Buffer, Step, When, Write
from ..compiled_graph.lowering import draw_steps, lower_factors, recurrence_steps
from ..compiled_graph.markov_blankets import MarkovBlanket
from ..compiled_graph.rescoring import LIKELIHOOD, TOTALS, RescoringCode, RescoringWriter
from .long_range_proposals import data_landmarks

NOT_MADE = 1.234e300
"""The signature of an entry whose guard is false."""
NO_ENTRIES, NEW_ENTRIES, CHANGED_ENTRIES = range(3)
"""What `regenerate` may be asked to draw."""
POWER, WHOLE_LIKELIHOOD, REDRAWING, SIGNATURES = range(4)
"""Places after `TemperingCode.base` in a state. From the last on come three numbers for each
site: all the signatures, then each entry's own log density, then an offer for it. An offer that is
not NaN takes the place of a draw."""


class _JointMoveWriter(RescoringWriter):
    def __init__(self, kernel: RescoringCode) -> None:
        super().__init__(kernel)
        self.power, self.whole, self.redrawing = cells = Buffer(), Buffer(), Buffer()
        self.signatures, self.terms, self.offers = tables = [
            {each: Buffer(float, each.shape[: len(each.plates)]) for each in kernel.choices}
            for _ in range(3)
        ]
        for cell in (*cells, *(cell for table in tables for cell in table.values())):
            kernel.workspace.offset(cell)
        code = self.module.function("regenerate", (SOURCE, FLOATS))
        source, state = code.parameters
        steps = lower_factors(kernel.factors, self.regenerating)
        GraphEmitter(code, kernel.workspace, state, source=source).run(steps)

    def score(self, emitter: GraphEmitter, blanket: MarkovBlanket, first: list[Step]) -> None:
        super().score(emitter, blanket, first)
        total = TOTALS[LIKELIHOOD]
        emitter.run([Write(self.whole, (), read(total))])
        emitter.run([Write(total, (), read(total) * read(self.power))])

    def regenerating(self, factor: AnyFactor) -> Iterator[Step]:
        yield from recurrence_steps(factor)
        if not isinstance(choice := factor.statement, Choice):
            return
        places, asked = choice.places, read(self.redrawing)
        signature = factor.tabulate(select(factor.guard, _signature(choice), NOT_MADE))
        before, steps = read(self.signatures[choice], *places), draw_steps(choice)
        if choice.kind is float and not choice.event:
            offer = read(self.offers[choice], *places)
            steps.append(Write(choice, places, select(offer > -np.inf, offer, choice.entry)))
        changed = asked.equals(float(CHANGED_ENTRIES)) & ~before.equals(signature)
        is_new = (asked > float(NO_ENTRIES)) & before.equals(NOT_MADE)
        yield When(factor.guard & (changed | is_new), steps)
        yield Write(self.signatures[choice], places, signature)
        yield Write(self.terms[choice], places, factor.term)
        yield from self.marking(choice)


def _signature(choice: Choice) -> Node:
    checksum = real(0)
    for place, node in enumerate(each for each in nodes_in(choice.law) if not each.fixed):
        axes, term = in_order(node.axes - set(choice.plates)), real(node) * sqrt(place + 2.1)
        for axis in axes:
            term = term * (real(index(axis)) + sqrt(0.5))
        checksum += NodeArray(term, axes).total()
    return checksum


class TemperingCode(RescoringCode):
    """`score` raises the likelihood to the state's power."""

    def new_writer(self) -> RescoringWriter:
        return _JointMoveWriter(self)

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.regenerate = self.by_name["regenerate"]
        self.base = len(TOTALS) + graph.width
        self.data = data_landmarks(np.concatenate([np.zeros(0), *_observed(self.factors)]))


def _observed(factors: Sequence[AnyFactor]) -> Iterator[Floats]:
    for factor in of_kind(factors, Observation):
        value = factor.statement.value
        node = value.element if isinstance(value, NodeArray) else value
        if node.fixed and node.kind is not bool:
            yield values_of(NodeArray(node, in_order(node.axes))).ravel()
