"""A graph's log density and results at many points, whose coordinates are all unconstrained."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from math import prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.distributions.continuous import Normal
from ....stdlib.distributions.multivariate import Dirichlet, MultivariateNormal
from ....stdlib.errors import Unsupported
from ....stdlib.log_sum_exp import log_sum_exp
from ....stdlib.numeric import INF, LOG_SQRT_2PI
from ...graph.bijectors import bounds, constrain, unconstrained_shape
from ...graph.evaluation import Contents, computer, grid
from ...graph.factors import GraphFactor, flatten
from ...graph.from_python import translate
from ...graph.nodes import (
    ZERO,
    Axis,
    Data,
    Node,
    Read,
    Store,
    apply,
    constant,
    index,
    read,
    real,
    select,
)
from ...graph.rewrite import (
    NodeArray,
    random_nodes,
    random_reads,
    replacement,
    rewriter,
    stores_read,
)
from ...graph.statements import ArrayLaw, Choice, Graph, ScalarLaw, nodes_in

Floats = NDArray[np.float64]
Term = tuple[tuple[Axis, ...], Node]
"""A node to add up over some axes."""

MOST_COORDINATES = 40
MOST_WORK = 30_000
"""The most operations on numbers that one point may take."""
_MOST_NODES = 2500
_MOST_SUMMED = 8
_CHUNK_NUMBERS = 100_000


class PlainStore(Store):
    def __init__(self, kind: type, shape: tuple[int, ...]) -> None:
        self.kind, self.shape = kind, shape


class RunBatch:
    """Evaluates nodes in many runs at once. Each store's contents have a first dimension more."""

    def __init__(self) -> None:
        self._runs = Axis(1 << 30)
        self._wider: dict[Store, Store] = {}
        self._widen = rewriter(self._rule, lambda node: not node.fixed)

    def _rule(self, node: Node) -> Node:
        if type(node) is not Read or isinstance(store := node.store, Data):
            return node
        if node.operands[:1] == (index(self._runs),):
            return node
        if store not in self._wider:
            self._wider[store] = wider = PlainStore(store.kind, (self._runs.size, *store.shape))
            wider.low, wider.high = store.low, store.high
        return read(self._wider[store], index(self._runs), *node.operands)

    def values(self, term: Term, contents: Contents, count: int) -> NDArray[Any]:
        """An array by run and then by the term's axes."""
        axes, node = term[0], self._widen(term[1])
        places = grid([counter := Axis(count), *axes])
        places[self._runs] = places.pop(counter)
        known = {wider: contents[each] for each, wider in self._wider.items() if each in contents}
        shape = count, *(axis.size for axis in axes)
        return np.broadcast_to(computer(places, known)(node), shape)


class TrueDensity:
    """Raises `Unsupported` for a graph that is too large, or has point masses. It must have no
    recurrences.

    A discrete choice is summed out if it is local to one pass of a plate, and is otherwise a
    rounded coordinate. A normal choice is measured in its own sds unless it is `centred`.
    """

    def __init__(self, graph: Graph, outputs: Sequence[NodeArray], centred: set[Choice]) -> None:
        self.outputs = [(each.axes, each.element) for each in outputs]
        self.cells: dict[Choice, Store] = {}
        """For each choice that is not summed out, the store of its coordinates."""
        self._definitions: dict[Choice, Term] = {}
        self._batch, self._centred = RunBatch(), centred
        self.standardised: set[Choice] = set()
        self._prior: list[Term] = []
        self._rest: list[Term] = []
        factors = flatten(graph.body)
        if any(each.point_masses is not ZERO for each in factors):
            raise Unsupported("the model has point masses")
        shown = stores_read(node for _, node in self.outputs)
        summed = [each for each in graph.choices if each not in shown and _is_local(each, factors)]
        for factor in factors:
            if isinstance(choice := factor.statement, Choice) and choice not in summed:
                self._prior.append((factor.axes, self._define(choice, factor)))
            elif isinstance(choice, Choice):
                idle = -np.log(choice.count).item()
                self._rest.append((factor.axes, select(factor.guard, factor.log_weight, idle)))
            else:
                self._rest.append((factor.axes, factor.term))
        for choice in summed:
            self._sum_out(choice)
        self.size = sum(prod(cell.shape) for cell in self.cells.values())
        nodes = random_nodes(node for _, node in (*self._prior, *self._rest, *self.outputs))
        self.work = sum(prod(axis.size for axis in node.axes) for node in nodes)
        self._widest = max((prod(axis.size for axis in node.axes) for node in nodes), default=1)
        if (
            not 0 < self.size <= MOST_COORDINATES
            or self.work > MOST_WORK
            or len(nodes) > _MOST_NODES
        ):
            raise Unsupported("the model is too large")

    def _define(self, choice: Choice, factor: GraphFactor[Any]) -> Node:
        """Give a choice its coordinates, and return their log density."""
        law, places = choice.law, choice.places
        shape = unconstrained_shape(law) if choice.kind is float else ()
        cell = PlainStore(float, (*choice.shape[: len(places)], *shape))
        own = tuple(map(Axis, shape))
        free = read(cell, *places, *map(index, own))
        standard = NodeArray(-0.5 * free * free - LOG_SQRT_2PI, own).total()
        if choice.kind is not float:
            if choice.event:
                raise Unsupported("the model has a vector of counts")
            low, high = (0, 1) if choice.kind is bool else (choice.low, choice.high)
            rounded = apply("floor", free + 0.5)
            entry = apply("int", apply("min", apply("max", rounded, real(low)), real(high)))
            entry = entry.equals(1) if choice.kind is bool else entry
            density = select((rounded < low) | (rounded > high), -INF, factor.log_weight)
        elif self._is_standardised(choice):
            mean, sd = nodes_in(law)
            entry, density = mean + sd * free, standard
            self.standardised.add(choice)
        else:
            value, jacobian = constrain(law, lambda *at: read(cell, *places, *at))
            entry = value.at(*map(index, choice.event)) if isinstance(value, NodeArray) else value
            density = factor.log_weight + jacobian
        if not {*stores_read([entry])} <= {cell, *self.cells}:
            raise Unsupported("a choice's bounds depend on its neighbours")
        self.cells[choice] = cell
        self._definitions[choice] = (*choice.plates, *choice.event), entry
        # A choice that is not made keeps its coordinates, under a density of their own.
        return factor.tabulate(select(choice.guard, density, standard))

    def _is_standardised(self, choice: Choice) -> bool:
        law = choice.law
        is_normal = isinstance(law, ScalarLaw) and law.family is Normal
        is_ready = {*stores_read(nodes_in(law))} <= self.cells.keys()
        return is_normal and is_ready and choice not in self._centred

    def _sum_out(self, choice: Choice) -> None:
        readers = [each for each in (*self._prior, *self._rest) if choice in stores_read(each[1:])]
        if readers:
            is_prior = any(each in self._prior for each in readers)
            self._prior = [each for each in self._prior if each not in readers]
            self._rest = [each for each in self._rest if each not in readers]
            joint = reduce(Node.__add__, (node for _, node in readers))
            values = range(int(choice.low), int(choice.high) + 1) if choice.kind is int else (0, 1)
            given = (replacement({choice.entry: constant(choice.kind(x))})(joint) for x in values)
            total = reduce(lambda left, right: translate(log_sum_exp, left, right), given)
            (self._prior if is_prior else self._rest).append((choice.plates, total))
        else:
            self._rest.append((choice.plates, real(np.log(choice.count).item())))

    def coordinates(self, choice: Choice, values: Contents, count: int) -> Floats | None:
        """The coordinates of some runs' values of a choice, if they can be worked out."""
        law, value = choice.law, values[choice].astype(float)
        if isinstance(law, ArrayLaw):
            if law.family is MultivariateNormal:
                return np.asarray(value)
            if law.family is not Dirichlet:
                raise Unsupported("the model has a random matrix")
            logits = np.log(value) - np.log(value).mean(-1, keepdims=True)
            return np.asarray(logits[..., :-1] + logits[..., -1:] / (sqrt(law.size) - 1))
        if choice.kind is not float:
            return np.asarray(value + np.random.default_rng(0).uniform(-0.5, 0.5, value.shape))
        if not {*stores_read(ends := bounds(law))} <= values.keys():
            return None
        low, high = (self._batch.values((choice.plates, end), values, count) for end in ends)
        above = np.where(low > -INF, np.log(value - low), 0)
        below = np.where(high < INF, np.log(high - value), 0)
        both = np.where(low > -INF, above - below, below)
        return np.where((low > -INF) | (high < INF), both, value)

    def contents(self, points: Floats) -> Mapping[Store, NDArray[Any]]:
        """The values of the choices at some points."""
        contents: dict[Store, NDArray[Any]] = {}
        start = 0
        for choice, cell in self.cells.items():
            own = points[:, start : (start := start + prod(cell.shape))]
            contents[cell] = own.reshape(len(points), *cell.shape)
            contents[choice] = self._batch.values(self._definitions[choice], contents, len(points))
        return contents

    def _columns(self, terms: Sequence[Term], points: Floats, *, summed: bool) -> Floats:
        rows = []
        for chunk in np.array_split(points, 1 + len(points) * self._widest // _CHUNK_NUMBERS):
            contents, count = self.contents(chunk), len(chunk)
            parts = [self._batch.values(each, contents, count).reshape(count, -1) for each in terms]
            rows.append(sum(each.sum(1) for each in parts) if summed else np.hstack(parts))
        return np.concatenate(rows, dtype=float)

    def log_density(self, points: Floats) -> Floats:
        """A point at which the program would fail has no weight."""
        logs = self._columns([*self._prior, *self._rest], points, summed=True)
        return np.where(logs < INF, logs, -INF)

    def log_prior(self, points: Floats) -> Floats:
        logs = self._columns([((), real(0)), *self._prior], points, summed=True)
        return np.where(logs < INF, logs, -INF)

    def results(self, points: Floats) -> Floats:
        """A column for each entry of each output."""
        return self._columns(self.outputs, points, summed=False)


def centred_choices(graph: Graph, values: Contents, count: int) -> set[Choice]:
    """Those with draws, but for normals that are about as wide as their random priors. The
    density of those is a funnel, whose neck a proposal would miss."""
    centred, batch = {each for each in graph.choices if each in values}, RunBatch()
    for choice in [*centred]:
        if isinstance(law := choice.law, ScalarLaw) and law.family is Normal:
            scale = law.parameters[1]
            if not scale.fixed and {*stores_read([scale])} <= values.keys():
                prior_sds = np.median(batch.values((choice.plates, scale), values, count), 0)
                if np.median(values[choice].std(0) / prior_sds) > 0.6:
                    centred.remove(choice)
    return centred


def _is_local(choice: Choice, factors: Sequence[GraphFactor[Any]]) -> bool:
    """Whether a choice has few values, and only its own pass of its plates reads it."""
    if choice.kind is float or choice.event or not choice.plates or choice.count > _MOST_SUMMED:
        return False
    return all(
        node is choice.entry and factor.axes == choice.plates
        for factor in factors
        for node in random_reads(factor.nodes)
        if node.store is choice
    )
