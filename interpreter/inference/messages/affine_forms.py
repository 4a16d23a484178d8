"""Reading expressions: which variables a node is made of, row by row, and in what way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from ...graph.evaluation import computer
from ...graph.nodes import Apply, Axis, Constant, Node, Read, Store, Sum, index
from ...graph.rewrite import NodeArray, affine_terms, random_nodes, random_reads, walk
from ...graph.statements import Choice
from .beliefs import BeliefStore, Edge, Linear
from .exponential_families import BETA, GAMMA, GAUSSIAN, ExponentialFamily, Floats, Integrable, Ints
from .rules import Argument, Function


class VariableIndex:
    """Numbers each choice's entries within its family's pool."""

    def __init__(self, families: Mapping[Store, ExponentialFamily]) -> None:
        self.families = families
        self.pools = {family: BeliefStore(family) for family in families.values()}
        self.numbers: dict[Store, Ints] = {}
        self.eliminated: set[Store] = set()
        """The choices of which some entry has been integrated out, and so has no belief."""
        for choice, family in families.items():
            assert isinstance(choice, Choice)
            shape = choice.shape if family == GAUSSIAN else choice.shape[: len(choice.plates)]
            first = self.pools[family].allocate(prod(shape))
            self.numbers[choice] = first + np.arange(prod(shape)).reshape(shape)

    def numbers_of(self, choices: Sequence[Store]) -> Ints:
        return np.concatenate([self.numbers[each].ravel() for each in choices])


class Rows:
    """Some passes of some plates. `places` has an array of `count` ints for each counter."""

    def __init__(self, variables: VariableIndex, places: Mapping[Axis, Ints], cells: Ints) -> None:
        self.variables, self.places, self.cells, self.count = variables, places, cells, len(cells)
        self.compute = computer(places, {})

    @classmethod
    def over(cls, variables: VariableIndex, axes: Sequence[Axis]) -> Rows:
        count = prod(axis.size for axis in axes)
        places = np.indices([axis.size for axis in axes]).reshape(len(axes), count)
        return cls(variables, dict(zip(axes, places, strict=True)), np.arange(count))

    def where(self, kept: Any) -> Rows:
        places = {axis: at[kept] for axis, at in self.places.items()}
        return Rows(self.variables, places, self.cells[kept])

    def value(self, node: Node) -> Floats:
        """A fixed node's value in each row."""
        return np.broadcast_to(self.compute(node), self.count)

    def values(self, array: NodeArray) -> Floats:
        """A fixed array's values in each row, with its elements along the first dimension."""
        size = prod(array.shape)
        own = np.indices(array.shape).reshape(-1, size, 1)
        places = {**self.places, **dict(zip(array.axes, own, strict=True))}
        return np.broadcast_to(computer(places, {})(array.element), (size, self.count))

    def function(self, node: Node, argument: Node) -> Function:
        """A node as a function of the one random node that is in it."""
        parts = (
            each
            for user in walk([node], lambda each: not each.fixed and each is not argument)
            for each in user.operands
        )
        known = {
            each: self.compute(each)
            for each in parts
            if each.fixed and each.axes <= self.places.keys()
        }
        return lambda values: computer(self.places, {}, known | {argument: values})(node)

    def family(self, node: Node) -> ExponentialFamily | None:
        """The family of the variable that a node reads at a known place."""
        if type(node) is Read and all(each.fixed for each in node.operands):
            return self.variables.families.get(node.store)
        return None

    def _numbers(self, node: Read, compute: Any) -> Ints:
        numbers = self.variables.numbers[node.store]
        pairs = zip(node.operands, numbers.shape, strict=False)
        return numbers[tuple(np.clip(compute(place), 0, size - 1) for place, size in pairs)]

    def edge(self, node: Node) -> Edge:
        assert type(node) is Read
        pool = self.variables.pools[self.variables.families[node.store]]
        return Edge(pool, np.broadcast_to(self._numbers(node, self.compute), self.count))

    def whole(self, array: NodeArray, family: type[ExponentialFamily]) -> Edge | None:
        """The variable that a vector or a matrix is."""
        node, own = array.element, tuple(map(index, array.axes))
        if type(node) is not Read or not isinstance(self.family(node), family):
            return None
        event = node.store.shape[self.variables.numbers[node.store].ndim :]
        outer = node.operands[: -len(own)]
        if event != array.shape or node.operands[-len(own) :] != own:
            return None
        return self.edge(node) if all(each.axes.isdisjoint(array.axes) for each in outer) else None

    def linear(self, node: Node) -> Linear | None:
        """A node as an affine function of Gaussian variables."""
        terms: list[tuple[Ints, Floats]] = [
            (np.zeros((1, self.count), int), np.zeros((1, self.count)))
        ]
        offset = np.zeros(self.count)
        if not self._add(node, np.ones(self.count), self.places, terms, offset):
            return None
        at, scale = map(np.vstack, zip(*(terms[1:] or terms), strict=True))
        return Linear(at, scale, offset, np.zeros(self.count)).tidied()

    def _add(
        self,
        root: Node,
        scale: Floats,
        places: Mapping[Axis, Ints],
        terms: list[Any],
        offset: Floats,
    ) -> bool:
        """Hands each node's scale down to its operands, as reverse differentiation does."""
        compute = self.compute if places is self.places else computer(places, {})
        scales = {root: scale}
        nodes = random_nodes([root])
        for node in reversed(nodes):
            if not np.any(scale := scales.pop(node, 0)):
                continue
            if type(node) is Read and self.family(node) == GAUSSIAN:
                at = np.broadcast_to(self._numbers(node, compute), scale.shape)
                terms.append((at.reshape(-1, self.count), scale.reshape(-1, self.count)))
            elif type(node) is Sum and node.operands[1].fixed:
                counter = np.arange(node.axis.size).reshape(-1, *[1] * scale.ndim)
                inner = scale * (counter < compute(node.operands[1]))
                if not self._add(
                    node.operands[0], inner, {**places, node.axis: counter}, terms, offset
                ):
                    return False
            elif (slopes := _slopes(node, compute)) is not None:
                for operand, slope in slopes:
                    scales[operand] = scales.get(operand, 0) + _times(scale, slope)
            else:
                return False
        for node, scale in scales.items():
            offset += _times(scale, compute(node)).reshape(-1, self.count).sum(0)
        return True

    def monomial(self, node: Node) -> tuple[Edge, Floats, float] | None:
        """A node as a gamma variable, a scale and a power."""
        reads = random_reads([node])
        if len(reads) != 1 or self.family(reads[0]) != GAMMA or (power := _power(node)) is None:
            return None
        scale = np.broadcast_to(self.function(node, reads[0])(np.ones(1)), self.count)
        return self.edge(reads[0]), scale, power

    def share(self, node: Node) -> tuple[Edge, bool] | None:
        """A node as a beta variable x, and whether the node is 1 - x."""
        flipped = False
        if type(node) is Apply and node.op == "sub" and type(one := node.operands[0]) is Constant:
            node, flipped = (node.operands[1], True) if one.value == 1 else (node, False)
        return (
            (self.edge(node), flipped)
            if self.is_scalar(node) and self.family(node) == BETA
            else None
        )

    def is_scalar(self, node: Node) -> bool:
        """Whether a node reads a whole continuous variable, and not one share of a vector."""
        if type(node) is not Read or not isinstance(self.family(node), Integrable):
            return False
        return bool(self.variables.numbers[node.store].ndim == len(node.operands))

    def argument(self, root: Node) -> tuple[Argument, Function] | None:
        """The one sum or variable through which a node is random, and the node as its function."""
        reads = set(random_reads([root]))
        for node in reversed(random_nodes([root])):
            if node.kind is not float or not node.axes <= self.places.keys():
                continue
            others = walk([root], lambda each, node=node: not each.fixed and each is not node)  # type: ignore[misc]
            if not reads.isdisjoint(others) or any(type(each) is Sum for each in others):
                continue
            if found := self.linear(node) or (self.is_scalar(node) and self.edge(node)):
                return found, self.function(root, node)
        return None


def _times(scale: Floats, number: Floats) -> Floats:
    """A product in which zero times NaN is zero, since an arm that is not taken may be NaN."""
    return np.where(scale == 0, 0.0, scale * number)


def _slopes(node: Node, compute: Any) -> list[tuple[Node, Floats]] | None:
    """How an affine operation depends on each operand."""
    if type(node) is Apply and node.op in ("select", "pick") and node.operands[0].fixed:
        taken = arm_taken(node, compute(node.operands[0]))
        return [(arm, taken == at) for at, arm in enumerate(node.operands[1:])]
    return [(operand, compute(factor)) for operand, factor in affine_terms(node)] or None


def arm_taken(node: Apply, test: Ints) -> Ints:
    return 1 - test if node.op == "select" else np.clip(test, 0, len(node.operands) - 2)


def _power(node: Node) -> float | None:
    """The degree of a product of powers of the one variable that is in it."""
    if node.fixed or type(node) is Read:
        return float(not node.fixed)
    powers = [power for power in map(_power, node.operands) if power is not None]
    if type(node) is not Apply or len(powers) < len(node.operands):
        return None
    match node.op:
        case "mul" | "div":
            return powers[0] + (powers[1] if node.op == "mul" else -powers[1])
        case "sqrt":
            return powers[0] / 2
        case "power" if type(exponent := node.operands[1]) is Constant:
            return float(powers[0] * exponent.value)
    return None
