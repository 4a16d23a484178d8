"""The array interface of vector and matrix families, on graph nodes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...stdlib.distributions.array_operations import Arrays, Term
from . import linear_algebra
from .from_python import translate
from .linear_algebra import array_of, dot, elementwise, rows_of
from .nodes import Node, all_of, apply, as_node, constant, real, select
from .rewrite import NodeArray, vector
from .statements import ArrayLaw


@dataclass(eq=False)
class Tensor:
    """A `NodeArray` with NumPy's operators. A number has no axes."""

    array: NodeArray

    def __bool__(self) -> bool:
        raise TypeError("a family cannot branch on a value; put the branch in a function for call")

    def __getitem__(self, place: int | slice) -> Tensor:
        at = range(self.array.shape[0])[place]
        if isinstance(at, int):
            return as_tensor(self.array.at(at))
        return Tensor(array_of([len(at)], lambda k: self.array.at(at.start + k * at.step)))

    def diagonal(self) -> Tensor:
        return as_tensor(vector([self.array.at(at, at) for at in range(self.array.shape[0])]))


def as_tensor(term: Term) -> Tensor:
    if isinstance(term, Tensor):
        return term
    return Tensor(term if isinstance(term, NodeArray) else NodeArray(as_node(term)))


def node_of(number: Term) -> Node:
    return as_tensor(number).array.element


def broadcast(function: Callable[..., Node], *terms: Term) -> Tensor:
    result = elementwise(function, *(as_tensor(each).array for each in terms))
    assert result is not None, "the vectors differ in size"
    return Tensor(result)


def _operator(function: Callable[..., Node], order: int = 1) -> Callable[..., Tensor]:
    return lambda *terms: broadcast(function, *terms[::order])


for _name in ("add", "sub", "mul", "truediv", "and", "or", "lt", "le", "gt", "ge", "neg"):
    setattr(Tensor, f"__{_name}__", _operator(getattr(operator, f"__{_name}__")))
for _name in ("add", "sub", "mul", "truediv", "and", "or"):
    setattr(Tensor, f"__r{_name}__", _operator(getattr(operator, f"__{_name}__"), -1))
Tensor.__abs__ = _operator(partial(apply, "abs"))  # type: ignore[attr-defined]


def arguments_of(law: ArrayLaw) -> list[Term]:
    """A law's parameters as its family's functions take them."""
    return [as_tensor(x) if isinstance(x, Node | NodeArray) else x for x in law.parameters]


class NodeArrays(Arrays):
    """A covariance is a `Covariance`, and a triangle is rows of nodes. `samplers` adds drawing."""

    def call(self, function: Callable[..., Any], *numbers: Term) -> Term:
        return broadcast(partial(translate, function), *numbers)

    def map(self, function: Callable[..., Any], *operands: Term) -> Term:
        return self.call(function, *operands)

    def sum(self, vector: Term) -> Term:
        return as_tensor(linear_algebra.short_sum(vector.array.shape[0], vector.array.at))

    def all(self, tests: Term) -> Term:
        return as_tensor(linear_algebra.every(tests.array.shape[0], tests.array.at))

    def squared_norm(self, vector: Term) -> Term:
        return self.sum(broadcast(lambda x: x * x, vector))

    def append(self, vector: Term, number: Term) -> Term:
        (size,), last = vector.array.shape, node_of(number)
        return Tensor(array_of([size + 1], lambda k: select(k < size, vector.array.at(k), last)))

    def log_root(self, covariance: Term) -> Term:
        lower = covariance.lower
        return self.sum(Tensor(array_of(lower.shape[:1], lambda k: apply("log", lower.at(k, k)))))

    def colour(self, covariance: Term, standard: Term) -> Term:
        return _lower_times(covariance.lower, standard)

    def whiten(self, covariance: Term, values: Term) -> Term:
        return _lower_times(covariance.inverse, values)

    def triangle(self, rows: Sequence[Sequence[Term]]) -> Term:
        return [[real(node_of(each)) for each in row] for row in rows]

    def rows(self, triangle: Term) -> list[list[Term]]:
        return [[*map(as_tensor, row)] for row in triangle]

    def cholesky(self, matrix: Term) -> tuple[Term, Term]:
        lower = linear_algebra.cholesky(rows_of(matrix.array))
        definite = all_of(row[-1] > 0.0 for row in lower)
        return as_tensor(definite & linear_algebra.is_symmetric(matrix.array)), lower

    def gram(self, triangle: Term, *, unit_diagonal: bool = False) -> Term:
        def entry(row: int, column: int) -> Node:
            if row == column and unit_diagonal:
                return constant(1.0)
            return dot(triangle[min(row, column)], triangle[max(row, column)])

        places = range(len(triangle))
        return Tensor(linear_algebra.matrix([[entry(i, j) for j in places] for i in places]))


def _lower_times(lower: NodeArray, right: Term) -> Term:
    """A lower triangular matrix times a vector or a triangle."""
    size = lower.shape[0]
    if isinstance(right, Tensor):

        def entry(row: Node) -> Node:
            return linear_algebra.summed(
                size, lambda k: lower.at(row, k) * right.array.at(k), row + 1
            )

        return Tensor(array_of([size], entry))
    columns = [[row[at] for row in right[at:]] for at in range(size)]
    return [
        [dot(row[at : place + 1], columns[at]) for at in range(place + 1)]
        for place, row in enumerate(rows_of(lower))
    ]


NODES = NodeArrays()
