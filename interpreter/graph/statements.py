"""Distributions with nodes for parameters, the statements that use them, and the graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import accumulate
from math import prod
from typing import Any, TypeVar

from numpy.typing import NDArray

from ...stdlib.distributions import Scalar
from ...stdlib.distributions.array_family import ArrayFamily
from ...stdlib.errors import LambethError, Position
from ...stdlib.values import Value
from ..syntax.core_tree import Site
from .nodes import TRUE, Axis, Input, Node, Recurrence, Store, index, read
from .rewrite import NodeArray, Rewrite

Quantity = Node | NodeArray
"""A number or a boolean, or else a vector or a matrix."""


@dataclass(frozen=True)
class Law:
    """A distribution. A `Check` before its use has made sure that its parameters are valid."""


@dataclass(frozen=True)
class ScalarLaw(Law):
    """A scalar family. Its parameters are floats."""

    family: type[Scalar]
    parameters: tuple[Node, ...]


@dataclass(frozen=True)
class DiscreteLaw(Law):
    """An index into weights that need not add up to 1. `categorical` is staged as this too.

    Where a formula gives the log probabilities, they are `log_mass`.
    """

    weights: NodeArray
    log_mass: NodeArray | None = None


@dataclass(frozen=True)
class Covariance:
    """A positive definite `matrix`, its Cholesky factor `lower`, and that factor's `inverse`."""

    matrix: NodeArray
    lower: NodeArray
    inverse: NodeArray


@dataclass(frozen=True)
class ArrayLaw(Law):
    """A family of vectors or matrices of one `size`. By its constraint, a parameter is a float, a
    `NodeArray`, a `Covariance`, or the size as a Python int."""

    family: type[ArrayFamily]
    parameters: tuple[Any, ...]
    size: int


def parameters_of(law: Law | None, family: type[ArrayFamily]) -> tuple[Any, ...]:
    """The law's parameters if it is of this family, and otherwise none."""
    return law.parameters if isinstance(law, ArrayLaw) and law.family is family else ()


@dataclass(frozen=True)
class DiracLaw(Law):
    """Only ever observed, alone or in a mixture. At a float it is a point mass, unless `plain`."""

    value: Node
    plain: bool = False


@dataclass(frozen=True)
class MixtureLaw(Law):
    """Scalar parts, with weights that add up to 1. One that is sampled has only densities for
    parts: any other is staged as a `DiscreteLaw` choice and a branch."""

    weights: tuple[Node, ...]
    parts: tuple[Law, ...]


@dataclass(frozen=True)
class TruncatedLaw(Law):
    """`base` between two floats, which may be infinite. It has `log_mass` there."""

    base: Law
    low: Node
    high: Node
    log_mass: Node


@dataclass(frozen=True)
class CensoredLaw(Law):
    """Only ever observed. `base` with its values moved to within two floats, which may be infinite.
    `log_mass` is what each of those bounds then has."""

    base: Law
    low: Node
    high: Node
    log_mass: tuple[Node, Node]


@dataclass(frozen=True)
class AffineLaw(Law):
    """`shift + scale * x`, where x has the density `base`."""

    base: Law
    shift: Node
    scale: Node


@dataclass(frozen=True)
class DefdistLaw(Law):
    """A choice from a scalar `defdist`. Observing one is staged as a `Weighting`."""

    definition: DefdistBody
    parameters: tuple[Node, ...]


@dataclass(eq=False)
class DefdistBody:
    """A log density at `argument`, and a sampler if there is one. `slots` stand for parameters."""

    name: str
    argument: Node
    slots: tuple[Node, ...]
    density: Node
    recipe: Recipe | None


@dataclass(frozen=True)
class Recipe:
    """How to draw from a law: make the choices in `steps`, afresh, and work out `value`.

    Those choices are from `ScalarLaw`, `DiscreteLaw` and `TruncatedLaw` laws, and are no part of
    the trace. Their axes are only the recipe's own, though its nodes may vary with the plates
    around the law.
    """

    steps: tuple[Statement, ...]
    value: Quantity


class Choice(Store):
    """A `sample`: an array with an entry for each pass of its `plates`, outermost first.

    A vector or a matrix has further dimensions, its `event` axes. Where `guard` is false the
    choice is not made: its entry is then never used, but must lie between `low` and `high`.
    """

    coded = False
    """Whether it is the index of a categorical's value or a mixture's part, and not the draw."""

    def __init__(
        self,
        site: Site,
        guard: Node,
        law: Law,
        kind: type,
        plates: tuple[Axis, ...] = (),
        event: tuple[Axis, ...] = (),
    ) -> None:
        self.site = site
        self.name = site.name
        self.guard = guard
        self.law = law
        self.kind = kind
        self.plates = plates
        self.event = event
        self.shape = tuple(axis.size for axis in (*plates, *event))

    @property
    def places(self) -> tuple[Node, ...]:
        """The indices of the entry that belongs to the pass in hand."""
        return tuple(map(index, self.plates))

    @property
    def entry(self) -> Node:
        """Its entry at the counters of its own plates and event axes."""
        return read(self, *map(index, (*self.plates, *self.event)))

    @property
    def value(self) -> Quantity:
        """What is drawn in one pass."""
        return NodeArray(self.entry, self.event) if self.event else self.entry


@dataclass(eq=False)
class Observation:
    """An `observe`. The value may be random too. A density of NaN or +inf is a fault."""

    site: Site
    guard: Node
    law: Law
    value: Quantity


@dataclass(eq=False)
class Weighting:
    """A `factor`, where NaN or +inf is a fault. A `condition` is -inf under its failing."""

    site: Site
    guard: Node
    log_weight: Node


@dataclass(eq=False)
class Check:
    """A fault unless `holds`. It counts only if nothing before it has scored zero.

    `error` takes the values of `shown`, and gives the error that the trace engine would raise.
    """

    position: Position
    guard: Node
    holds: Node
    shown: tuple[Node, ...]
    error: Callable[[Sequence[Any]], LambethError]

    @property
    def fails(self) -> Node:
        return self.guard & ~self.holds


@dataclass(eq=False)
class Plate:
    """Runs `body`, then works out the entry of each of its `recurrences`, for every pass in order.

    It is `sequential`, a scan, if a pass reads anything that an earlier pass made.
    """

    position: Position
    axis: Axis
    body: tuple[Statement, ...]
    recurrences: tuple[Recurrence, ...] = ()
    sequential: bool = False


Statement = Choice | Observation | Weighting | Check | Plate


@dataclass(eq=False)
class Graph:
    """`result` and `predicts`, a sequence of [label value] pairs, are values that hold nodes."""

    name: str
    body: tuple[Statement, ...]
    result: Value
    predicts: Value = None
    keeps: bool = False
    """Whether inference keeps the choices of its draws, for predictions."""
    inputs: tuple[tuple[Input, NDArray[Any]], ...] = ()
    """Each input with its numbers."""
    template: Graph | None = None
    """The graph that it differs from only in those numbers, and whose machine code it uses."""
    allows_brief_warm_up: bool = False
    """Whether its caller will infer again if a short warm-up proves too short."""
    refitted: frozenset[Position] = frozenset()
    """The queries of earlier fits that it holds, whose evidence is then a factor of its own."""

    def load_inputs(self) -> None:
        for store, numbers in self.inputs:
            store.array[...] = numbers

    @property
    def choices(self) -> list[Choice]:
        return [each for each, _ in statements(self.body) if isinstance(each, Choice)]

    @property
    def always_made(self) -> list[int]:
        """Where, among the numbers of a run, each choice begins that has no guard."""
        choices = self.choices
        starts = accumulate((prod(each.shape) for each in choices), initial=0)
        pairs = zip(choices, starts, strict=False)
        return [start for each, start in pairs if each.guard is TRUE and all(each.shape)]

    @property
    def width(self) -> int:
        """How many numbers hold the choices of one run."""
        return sum(prod(each.shape) for each in self.choices)


def statements(
    body: Iterable[Statement], plates: tuple[Plate, ...] = ()
) -> Iterator[tuple[Statement, tuple[Plate, ...]]]:
    """Every statement in program order, each with the plates around it, outermost first."""
    for statement in body:
        yield statement, plates
        if isinstance(statement, Plate):
            yield from statements(statement.body, (*plates, statement))


def stores_made(body: Iterable[Statement]) -> list[Choice | Recurrence]:
    found: list[Choice | Recurrence] = []
    for each, _ in statements(body):
        if isinstance(each, Plate | Choice):
            found += each.recurrences if isinstance(each, Plate) else [each]
    return found


Part = TypeVar("Part")


def rewritten(part: Part, rewrite: Rewrite) -> Part:
    """A node, an array, a law or a tuple of them, with every node passed through `rewrite`."""
    result: Any = part
    if isinstance(part, Node):
        result = rewrite(part)
    elif isinstance(part, tuple):
        result = tuple(rewritten(each, rewrite) for each in part)
    elif isinstance(part, Law | NodeArray | Covariance):
        changed = {each.name: rewritten(getattr(part, each.name), rewrite) for each in fields(part)}
        result = replace(part, **changed)
    return result  # type: ignore[no-any-return]


_HOLDING_NODES = {
    Choice: ("guard", "law"),
    Observation: ("guard", "law", "value"),
    Weighting: ("guard", "log_weight"),
    Check: ("guard", "holds", "shown"),
}


def rewrite_in_place(body: Iterable[Statement], rewrite: Rewrite) -> None:
    for statement, _ in statements(body):
        if isinstance(statement, Plate):
            for recurrence in statement.recurrences:
                recurrence.step = rewrite(recurrence.step)
        else:
            for name in _HOLDING_NODES[type(statement)]:
                setattr(statement, name, rewritten(getattr(statement, name), rewrite))


def nodes_in(part: Statement | Law | Quantity) -> list[Node]:
    """The nodes that something holds directly. A plate holds those of all that is in it."""
    found: list[Node] = []

    def note(node: Node) -> Node:
        found.append(node)
        return node

    if isinstance(part, Statement):
        rewrite_in_place([part], note)
    else:
        rewritten(part, note)
    return found
