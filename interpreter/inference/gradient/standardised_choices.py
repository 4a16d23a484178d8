"""Choices whose location or scale is random, as free numbers that are near a standard normal.

Each entry x has a `precision` q and a `pull` h, which stand for what the rest of the model says of
it: a log likelihood of h x - q x^2 / 2. The free number is x less its mean, over its sd, given
those and its prior. A q of 0 is the non-centred form, and a large one the centred form. Any values
give the same posterior, and warm-up fits them. After Kleppe, "Dynamically Rescaled Hamiltonian
Monte Carlo for Bayesian Hierarchical Models", 2019.

The pull is linear in the `anchors`, a few other free numbers. So the entries can move together with
a coefficient that they are confounded with. One weight, log-linear in the anchors, multiplies all
of a choice's precisions and pulls, so that those can follow the level of the noise.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import product
from math import prod

from ....stdlib.distributions.multivariate import MultivariateNormal
from ....stdlib.numeric import LOG_SQRT_2PI
from ...graph.bijectors import constrain
from ...graph.covariances import factorise
from ...graph.densities import log_density
from ...graph.discontinuities import Discontinuities
from ...graph.factors import Factors, flatten, of_kind
from ...graph.linear_algebra import WRITTEN_OUT, array_of, short_sum
from ...graph.matrix_loops import MatrixLoops
from ...graph.nodes import Axis, Node, Recurrence, Store, apply, constant, index, read, select
from ...graph.rewrite import NodeArray, stores_read
from ...graph.statements import Choice, ScalarLaw, nodes_in, parameters_of
from ...llvm.loop_ir import Buffer, LoopStep, Step, Write
from ..compiled_graph.lowering import lower_factors, recurrence_steps

_MOST_ANCHORS = 16


class Standardised:
    """One choice, in terms of its `free` numbers. Its nodes and steps are for one pass."""

    steps: list[Step]
    """Work out `standard`, which is the entry in the prior's own units, and then `located`."""
    inverse: list[Step]
    """Write the free numbers that give `standard`, once `steps` have run."""
    value: Node
    density: Node
    """Of the free numbers, by the prior."""
    stretch: Node
    """The log Jacobian from the free numbers to `located`."""
    jacobian: Node = constant(0.0)
    """That from `located` to the value."""

    def __init__(self, choice: Choice, anchors: Buffer) -> None:
        self.choice, self.anchors, self.standard = choice, anchors, Buffer(float, choice.shape)
        self.fitted = Buffer(float, (2 + anchors.shape[0], *choice.shape))
        """The precisions, the pulls where the anchors are 0, and their slopes along each anchor."""
        self.weighting = Buffer(float, (1 + anchors.shape[0],))
        """The log weight where the anchors are 0, and its slope along each."""
        self._weight = apply("exp", self._linear(lambda k: read(self.weighting, k)))
        self.located: Store = choice
        """The value on the real line: the value itself, or its log."""

    def _at(self, store: Store, *event: Node) -> Node:
        return read(store, *self.choice.places, *event)

    def _precision(self, *event: Node) -> Node:
        return self._weight * read(self.fitted, 0, *self.choice.places, *event)

    def _pull(self, *event: Node) -> Node:
        at = (*self.choice.places, *event)
        return self._weight * self._linear(lambda k: read(self.fitted, k + 1, *at))

    def _linear(self, coefficient: Callable[[Node], Node]) -> Node:
        (count,), start = self.anchors.shape, coefficient(constant(0))
        if not count:
            return start
        return start + short_sum(count, lambda k: coefficient(k + 1) * read(self.anchors, k))


class StandardisedNumber(Standardised):
    def __init__(self, choice: Choice, free: Buffer, anchors: Buffer, law: ScalarLaw) -> None:
        super().__init__(choice, anchors)
        location, scale, unit = _placement(law)
        places, precision, standard = choice.places, self._precision(), self._at(self.standard)
        information = 1.0 + scale * scale * precision
        narrowing = 1.0 / apply("sqrt", information)
        offset = scale * narrowing * (self._pull() - precision * location)
        if constrain(unit, lambda: standard).value is not standard:
            self.located = Buffer(float, choice.shape)
        self.steps = [
            Write(self.standard, places, (offset + self._at(free)) * narrowing),
            Write(self.located, places, location + scale * standard),
        ]
        self.inverse = [Write(free, places, standard / narrowing - offset)]
        value, self.jacobian = constrain(law, lambda: self._at(self.located))
        assert isinstance(value, Node)
        self.value, log_narrowing = value, -0.5 * apply("log", information)
        unit_value, unit_jacobian = constrain(unit, lambda: standard)
        self.density = log_density(unit, unit_value) + unit_jacobian + log_narrowing
        self.stretch = apply("log", scale) + log_narrowing


def _placement(law: ScalarLaw) -> tuple[Node, Node, ScalarLaw]:
    """The location and the scale on the real line, and the law when those are 0 and 1."""
    family, zero, one = law.family, constant(0.0), constant(1.0)
    named = dict(zip(family.fields, law.parameters, strict=True))
    units = {family.location: zero, family.spread: one}
    unit = replace(law, parameters=tuple(units.get(name, named[name]) for name in named))
    if family.location:
        return named[family.location], named[family.spread], unit
    return apply("log", named[family.spread]), one, unit


class StandardisedVector(Standardised):
    """An `mvn` is its mean plus L z. With Q for the precisions, z has the precision I + L' Q L."""

    def __init__(self, choice: Choice, free: Buffer, anchors: Buffer) -> None:
        super().__init__(choice, anchors)
        mean, covariance = parameters_of(choice.law, MultivariateNormal)
        (self.size,), lower, at = mean.shape, covariance.lower.at, self._at
        loops = MatrixLoops(choice.plates, choice.site.position)
        weighted = array_of(
            (self.size,) * 2, lambda i, k: lower(k, i) * apply("sqrt", self._precision(k))
        )
        information = factorise(self._identity_plus_gram(weighted, loops), loops)
        root, inverse = information.lower.at, information.inverse.at
        excess, force, offset = (Buffer(float, choice.shape) for _ in range(3))

        def pulled(i: Node) -> Node:
            return self._sum(lambda k: lower(k, i) * at(excess, k))

        def standard(i: Node) -> Node:
            return self._sum(lambda k: inverse(k, i) * (at(offset, k) + at(free, k)))

        def unwound(i: Node) -> Node:
            return self._sum(lambda k: root(k, i) * at(self.standard, k)) - at(offset, i)

        def coloured(i: Node) -> Node:
            centre: Node = mean.at(i)
            return centre + self._sum(lambda k: lower(i, k) * at(self.standard, k))

        conditioning = [
            *lower_factors(flatten(loops.loops), recurrence_steps),
            *self._fill(excess, lambda k: self._pull(k) - self._precision(k) * mean.at(k)),
            *self._fill(force, pulled),
            *self._fill(offset, lambda i: self._sum(lambda k: inverse(i, k) * at(force, k))),
        ]
        self.steps = [*conditioning, *self._fill(self.standard, standard)]
        self.steps += self._fill(choice, coloured)
        self.inverse = [*conditioning, *self._fill(free, unwound)]
        self.value = choice.entry
        log_narrowing = -self._sum(lambda k: apply("log", root(k, k)))
        squares = self._sum(lambda k: at(self.standard, k) * at(self.standard, k))
        self.density = log_narrowing - 0.5 * squares - self.size * LOG_SQRT_2PI
        self.stretch = log_narrowing + self._sum(lambda k: apply("log", lower(k, k)))

    def _sum(self, term: Callable[[Node], Node]) -> Node:
        return short_sum(self.size, term)

    def _fill(self, store: Store, entry: Callable[[Node], Node]) -> list[Step]:
        def write(at: Node) -> Step:
            return Write(store, (*self.choice.places, at), entry(at))

        if self.size <= WRITTEN_OUT:
            return [write(constant(at)) for at in range(self.size)]
        return [LoopStep(axis := Axis(self.size), [write(index(axis))])]

    def _identity_plus_gram(self, array: NodeArray, loops: MatrixLoops) -> NodeArray:
        gram = (
            loops.gram(array)
            if self.size > WRITTEN_OUT
            else array_of(
                array.shape, lambda i, j: self._sum(lambda k: array.at(i, k) * array.at(j, k))
            )
        )
        return array_of(gram.shape, lambda i, j: gram.at(i, j) + select(i.equals(j), 1.0, 0.0))


def standardise(choice: Choice, free: Buffer, anchors: Buffer) -> Standardised:
    if isinstance(choice.law, ScalarLaw):
        return StandardisedNumber(choice, free, anchors, choice.law)
    return StandardisedVector(choice, free, anchors)


def copy_anchors(cells: Iterable[Buffer]) -> tuple[Buffer, list[Step]]:
    """An array of the free numbers in the smallest of some cells, and the steps that fill it."""
    entries: list[Node] = []
    for cell in sorted(cells, key=lambda cell: prod(cell.shape)):
        if len(entries) + prod(cell.shape) <= _MOST_ANCHORS:
            entries += (read(cell, *at) for at in product(*map(range, cell.shape)))
    anchors = Buffer(float, (len(entries),))
    return anchors, [Write(anchors, (constant(at),), each) for at, each in enumerate(entries)]


def hierarchical_choices(factors: Factors, jumps: Discontinuities) -> Iterator[Choice]:
    """Those whose placement depends smoothly on continuous choices, and on no discrete one, which
    could then not be summed out."""
    discrete, rough = _discrete_stores(factors), set(jumps.statements)
    for factor in of_kind(factors, Choice):
        choice, law = factor.statement, factor.statement.law
        placing: list[Node] = []
        if isinstance(law, ScalarLaw) and law.family.spread:
            placing += _placement(law)[:2]
        elif parameters := parameters_of(law, MultivariateNormal):
            placing.append(parameters[1].matrix.element)
        smooth = choice not in rough and discrete.isdisjoint(stores_read(nodes_in(choice)))
        if smooth and any(map(jumps.moves, placing)):
            yield choice


def _discrete_stores(factors: Factors) -> set[Store]:
    """The discrete choices, and the recurrences that depend on them."""
    found: set[Store] = {
        each.statement for each in of_kind(factors, Choice) if each.statement.kind is not float
    }
    reads = {each.statement: stores_read(each.nodes) for each in of_kind(factors, Recurrence)}
    while more := {x for x, read in reads.items() if x not in found and found.intersection(read)}:
        found |= more
    return found
