"""One case of a model with its beliefs settled, and draws from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np
from numpy.random import Generator

from ....stdlib.errors import LambethError, Unsupported
from ...graph.evaluation import computer, grid
from ...graph.faults import explain
from ...graph.nodes import Axis, Data, Node, Store, index, read
from ...graph.rewrite import stores_read
from ...graph.statements import Choice
from ..self_check.true_density import RunBatch
from .affine_forms import VariableIndex
from .exponential_families import BETA, DiscreteBelief, Floats
from .message_terms import MessageModel, reading_from, values_of_gate
from .schedule import MessageRun

_MOST_NUMBERS = 4_000_000


@dataclass
class Solved:
    model: MessageModel
    variables: VariableIndex
    run: MessageRun
    doubts: list[str]
    suspicions: list[str]
    """Doubts that stand only if the answer cannot be compared with the true density."""
    is_conjugate: bool
    """Whether every message is exact."""
    is_mixture: bool

    def draw(
        self, choices: Sequence[Store], generator: Generator, count: int
    ) -> dict[Store, Floats]:
        """Arrays by draw and then by each choice's own dimensions."""
        variables = self.variables
        drawn: dict[Store, Floats] = {}
        for family, pool in variables.pools.items():
            own = [each for each in choices if variables.families.get(each) == family]
            if not own:
                continue
            values = pool.draw(variables.numbers_of(own), generator, count)
            ends = np.cumsum([variables.numbers[each].size for each in own])[:-1]
            for choice, part in zip(own, np.split(values, ends, 1), strict=True):
                assert isinstance(choice, Choice)
                if isinstance(family, DiscreteBelief):
                    part = values_of_gate(choice)[part]
                elif family == BETA and not choice.event:
                    part = part[..., 0]
                drawn[choice] = part.reshape(count, *choice.shape)
        return drawn

    def graph_values(self, generator: Generator, count: int) -> dict[Store, Floats]:
        """Draws of those of the graph's own choices that there are beliefs about."""
        believed = self.variables.families.keys() - self.variables.eliminated
        entries = {
            choice: node
            for choice, node in self.model.entries.items()
            if believed.issuperset(stores_read([node]))
        }
        drawn, batch = self.draw(stores_read(entries.values()), generator, count), RunBatch()
        return {
            choice: batch.values(((*choice.plates, *choice.event), node), drawn, count)
            for choice, node in entries.items()
        }

    def sampled(self, nodes: Sequence[Node], axes: Sequence[Axis], most: int) -> list[Floats]:
        """Nodes' values by draw and then by the axes. The draws are the same for every seed."""
        choices = stores_read(nodes)
        size = prod(axis.size for axis in axes) + sum(prod(each.shape) for each in choices)
        draws = Axis(min(max(_MOST_NUMBERS // size, min(most, 100)), most) if choices else 1)
        drawn = self.draw(choices, np.random.default_rng(0), draws.size)
        tables = {choice: Data(values) for choice, values in drawn.items()}
        rewrite = reading_from(
            lambda node: read(tables[node.store], index(draws), *node.operands), tables
        )
        compute, shape = computer(grid([draws, *axes]), {}), [each.size for each in (draws, *axes)]
        return [np.broadcast_to(compute(rewrite(node)), shape) for node in nodes]

    def check(self, algorithm: str) -> None:
        """Refuse an answer that has weight where the program would stop with a fault."""
        for check in (each for each in self.model.checks if not each.statement.fails.fixed):
            most = max(4, min(2000, 200_000 // check.passes))
            try:
                explain([check], partial(self.sampled, most=most))
            except LambethError as error:
                message = f"{algorithm} cannot rule out a fault here: {error.message}; use smc"
                raise Unsupported(message, error.position) from None
