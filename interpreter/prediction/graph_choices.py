"""The choices that a graph's draws keep, in the form that a run on traces asks for them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from ...stdlib.distributions import Distribution
from ...stdlib.distributions.categorical import Categorical, Dirac
from ...stdlib.distributions.mixture import Mixture
from ...stdlib.distributions.result_table import ResultTable, in_printed_order
from ...stdlib.random import Source
from ...stdlib.values import MISSING, Value, realize, vector_of
from ...stdlib.values.maps import nested_vectors
from ..graph.evaluation import values_of
from ..graph.factors import (
    flatten,
    program_order,
)
from ..graph.nodes import Axis, Node
from ..graph.rewrite import NodeArray as Nodes
from ..graph.rewrite import substitution
from ..graph.statements import Choice, DiscreteLaw, Graph
from ..graph.symbolic_values import column, mapped, unknown
from ..inference.compiled_graph.observations import along
from ..inference.compiled_graph.result_rows import results_of_choices
from ..posterior.algorithm_output import Answer
from ..posterior.draws import Columns
from ..posterior.posterior import Posterior
from ..posterior.result_parts import Array
from ..posterior.sampled_parts import stack_numbers
from ..syntax.core_tree import Site

_KINDS = {"real": float, "whole": int, "truth": bool}
_MOST_SOLVED_NUMBERS = 2_000_000


class ChoiceBlock(NamedTuple):
    """Where the values of one of a graph's choices lie in a kept row."""

    form: str
    """The position of its `sample`."""
    is_index: bool
    kind: str
    start: int
    passes: int
    event: list[int]
    guard: int | None
    """The first of the columns that say whether each pass made the choice, if that is random."""


class ChoiceTable(NamedTuple):
    """How to read kept rows without their graph. `order` has each choice's block and pass."""

    blocks: list[ChoiceBlock]
    order: list[list[int]]

    def chooser(self, row: Array) -> Callable[[Site, Distribution], Value]:
        """A function that gives each `sample` its next value, and MISSING after the last."""
        values = [_values(block, row) for block in self.blocks]
        made: dict[str, list[tuple[bool, Value]]] = {}
        for at, place in self.order:
            block = self.blocks[at]
            if block.guard is None or row[block.guard + place]:
                made.setdefault(block.form, []).append((block.is_index, values[at][place]))
        queues = {form: iter(each) for form, each in made.items()}
        return lambda site, law: _sample_value(law, queues.get(str(site.position), iter(())))


def table_of(graph: Graph) -> ChoiceTable:
    blocks, start, guard = [], 0, graph.width
    entries, places = [np.zeros((0, 3), int)], dict(program_order(flatten(graph.body)))
    kinds = {kind: name for name, kind in _KINDS.items()}
    for at, each in enumerate(graph.choices):
        passes, event = places[each].size, [axis.size for axis in each.event]
        made = np.arange(passes)
        if fixed := each.guard.fixed:
            made = np.flatnonzero(values_of(Nodes(each.guard, each.plates)))
        entries.append(np.c_[places[each].ravel()[made], np.full(len(made), at), made])
        about = str(each.site.position), isinstance(each.law, DiscreteLaw), kinds[each.kind]
        blocks.append(ChoiceBlock(*about, start, passes, event, None if fixed else guard))
        start, guard = start + prod(each.shape), guard + passes * (not fixed)
    listed = np.concatenate(entries)
    return ChoiceTable(blocks, listed[listed[:, 0].argsort(), 1:].tolist())


def with_guards(graph: Graph, rows: Array) -> Array:
    """Kept rows, followed by the columns that say which choices were made."""
    guards = [along(each.plates, each.guard) for each in graph.choices if not each.guard.fixed]
    if not (guards and len(rows)):
        return rows
    found = results_of_choices(replace(graph, result=vector_of(guards), predicts=None), rows).values
    assert isinstance(found, Columns)
    columns = (found.leaves[at,].reshape(len(rows), -1) for at in range(len(guards)))
    return np.hstack([rows, *columns])


def solved_rows(graph: Graph, solve: Callable[[Graph], Answer], count: int) -> Array:
    """Kept rows for an answer in closed form, which has no draws. Such a solver sums out every
    choice that is not in the result, so it is asked for the joint distribution of them all."""
    everything = vector_of(map(_choice_value, graph.choices))
    joint = Posterior(solve(replace(graph, result=everything, predicts=None, keeps=False)), "", "")
    count, source = min(count, max(_MOST_SOLVED_NUMBERS // max(graph.width, 1), 500)), Source(0)
    runs = [realize(joint.sample(source)) for _ in range(count)]
    columns = [np.zeros((count, 0))]
    for each, values in zip(graph.choices, zip(*runs, strict=True), strict=True):
        if prod(each.shape):
            numbers = np.asarray(stack_numbers(values), float if each.kind is float else np.int64)
            columns.append(numbers.reshape(count, -1).view(float))
    return np.hstack(columns)


def _choice_value(choice: Choice) -> Value:
    return _nested_column((*choice.plates, *choice.event), choice.entry)


def _nested_column(axes: tuple[Axis, ...], entry: Node) -> Value:
    if not axes:
        return unknown(entry)
    item = _nested_column(axes[1:], entry)
    return column(axes[0].size, lambda at: mapped(item, substitution({axes[0]: at})), "vector")


def _values(block: ChoiceBlock, row: Array) -> list[Value]:
    numbers = row[block.start : block.start + block.passes * prod(block.event)]
    if (kind := _KINDS[block.kind]) is not float:
        numbers = np.ascontiguousarray(numbers).view(np.int64).astype(kind)
    if block.event:
        return [*map(nested_vectors, numbers.reshape(block.passes, *block.event))]
    return list(numbers.tolist())


def _sample_value(distribution: Distribution, chosen: Iterator[tuple[bool, Value]]) -> Value:
    """The value that a `sample` returned, from its next kept choice.

    A graph keeps an index for a categorical or a mixture of unlike parts, and nothing for a dirac.
    """
    if type(distribution) is Dirac:
        return distribution.parameters[0]
    is_index, value = next(chosen, (False, MISSING))
    if is_index and type(distribution) is Categorical:
        return realize(realize(distribution.parameters[0])[value])[0]
    if is_index and isinstance(distribution, ResultTable):
        return in_printed_order(distribution.support())[value]
    if is_index and type(distribution) is Mixture:
        return _sample_value(distribution.components[value], chosen)
    return value
