"""The parts of a result as distributions of the language."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp
from typing import Any

import numpy as np

from ....stdlib.distributions import Distribution, multivariate
from ....stdlib.distributions.categorical import Categorical, Dirac
from ....stdlib.distributions.continuous import Beta, Normal
from ....stdlib.distributions.integers import Flip
from ....stdlib.distributions.mixture import Mixture
from ....stdlib.distributions.positive import Gamma, InverseGamma
from ....stdlib.errors import Unsupported
from ....stdlib.matrix.arrays import frozen
from ....stdlib.random import Source
from ....stdlib.values import Value, Vector, vector_of
from ...graph import statements as laws
from ...graph.evaluation import values_of
from ...graph.nodes import NEVER, Axis, Constant, Node, Read, Store, real
from ...graph.result_layout import ResultLayout, leaves, result_leaves
from ...graph.rewrite import NodeArray, random_reads, stores_read, substitution, vector
from ...graph.symbolic_values import (
    Function,
    GuardedUnion,
    Quotient,
    SymbolicDistribution,
    SymbolicSequence,
    Unknown,
    is_known,
    mapped,
    nodes_of,
)
from ...posterior.draws import Path
from ...posterior.result_parts import name_of
from . import exponential_families
from .affine_forms import Rows
from .beliefs import Linear
from .conjugacy import steps
from .converged_beliefs import Solved
from .diagnostics import of_part
from .exponential_families import GAUSSIAN, Floats, gaussian
from .message_terms import MessageTerm, values_of_gate

DRAWS = 200_000
_FEW_VALUES = 16


class Marginals:
    """Those of one case."""

    def __init__(self, solved: Solved) -> None:
        self.solved, self.variables = solved, solved.variables
        self.found: dict[Path, Any] = {}
        self.suspicions: list[str] = []
        self._entries: dict[Store, dict[Path, Node]] = {}
        for path, leaf in result_leaves(*solved.model.result).items():
            self._add(leaf, [path], ())
        for entries in self._entries.values():
            array = vector([*entries.values()])
            self._add_numbers(array.element, [*entries], array.axes)

    def _add(self, value: Value, paths: list[Path], axes: tuple[Axis, ...]) -> None:
        """Find the marginals of a leaf, which has one path for each place along the axes."""
        kind = type(value)
        if is_known(value):
            self.found |= dict.fromkeys(paths, Dirac(value))
        elif (
            kind is SymbolicSequence
            and type(value.size) is Constant
            and value.size.value == value.axis.size
        ):
            self.found |= zip(
                paths, self._whole(value, Rows.over(self.variables, axes)), strict=False
            )
            for keys, leaf in leaves(value.item):
                inner = [(*path, at, *keys) for path in paths for at in range(value.axis.size)]
                self._add(leaf, inner, (*axes, value.axis))
        elif (
            kind is Unknown
            and type(value.node) is Read
            and not axes
            and self.variables.families.get(value.node.store) == GAUSSIAN
        ):
            # Thousands of entries of one plate, as in a map of players, are read together.
            self.found[paths[0]] = None
            self._entries.setdefault(value.node.store, {})[paths[0]] = value.node
        elif kind is Unknown or kind is Quotient:
            node = value.node if kind is Unknown else real(value.numerator) / value.denominator
            self._add_numbers(node, paths, axes)
        elif kind is GuardedUnion and is_known(value.options):
            self._add_numbers(value.place, paths, axes, value.options)
        elif kind is SymbolicSequence and value.size.fixed:
            for path, place in zip(paths, np.ndindex(*(axis.size for axis in axes)), strict=True):
                own = _at(value, dict(zip(axes, place, strict=True)))
                for at in range(own.size.value):
                    for inside, leaf in leaves(own.at(at), (*path, at)):
                        self._add(leaf, [inside], ())
        elif kind is SymbolicDistribution and is_known(value.arguments):
            self.found |= dict.fromkeys(paths, Dirac(value.constructor(*value.arguments)))
        elif kind is not Function and kind is not SymbolicDistribution:
            raise Unsupported(
                "messages cannot describe a result whose shape is random; use smc or lmh"
            )

    def _add_numbers(
        self, node: Node, paths: list[Path], axes: tuple[Axis, ...], options: Sequence[Value] = ()
    ) -> None:
        rows = Rows.over(self.variables, axes)
        closed = self._closed(node, rows) if node.kind is float else []
        if node.kind is float:
            found = closed or [*map(_fitted, self._drawn(node, axes).T)]
        else:
            values, masses = self._table(node, rows, axes)
            found = [
                _listed(
                    [options[min(max(at, 0), len(options) - 1)] for at in own] if options else own,
                    shares,
                )
                for own, shares in zip(values.T.tolist(), masses.T.tolist(), strict=True)
            ]
        self.found |= zip(paths, found, strict=True)
        if not self.suspicions:
            self.suspicions += of_part(
                name_of(paths[0]), node, self.solved.model, rows, closed=bool(closed)
            )

    def _closed(self, node: Node, rows: Rows) -> list[Distribution]:
        if node.fixed:
            return [*map(Dirac, rows.value(node).tolist())]
        if form := rows.linear(node):
            means, variances = self.variables.pools[GAUSSIAN].moments(form)
            pairs = zip(means.tolist(), np.sqrt(variances).tolist(), strict=True)
            return [Normal(mean, sd) if sd else Dirac(mean) for mean, sd in pairs]
        if (found := rows.monomial(node)) and abs(found[2]) == 1 and (found[1] > 0).all():
            (pool, at), scale, power = found
            shapes, rates = pool.belief[0, at] + 1, -pool.belief[1, at] / scale**power
            return [*map(Gamma if power > 0 else InverseGamma, shapes.tolist(), rates.tolist())]
        share = rows.share(node)
        if share or isinstance(rows.family(node), exponential_families.DirichletBelief):
            pool, at = share[0] if share else rows.edge(node)
            place = int(share[1]) if share else rows.value(node.operands[-1])
            own, total = pool.belief[place, at] + 1, (pool.belief + 1).sum(0)[at]
            return [
                Beta(a, b) if b else Dirac(1.0)
                for a, b in zip(own.tolist(), (total - own).tolist(), strict=True)
            ]
        if isinstance(family := rows.family(node), exponential_families.WishartBelief):
            (pool, at), (i, j) = rows.edge(node), map(rows.value, node.operands[-2:])
            shape, rate = family.shape_and_rate(pool.belief)
            scale, shape = np.linalg.inv(rate), shape[at]
            means = shape * scale[at, i, j]
            variances = shape * (scale[at, i, j] ** 2 + scale[at, i, i] * scale[at, j, j]) / 2
            entries = zip(means.tolist(), variances.tolist(), (i == j).tolist(), strict=True)
            return [
                Gamma(m * m / v, m / v) if square else Normal(m, v**0.5) for m, v, square in entries
            ]
        return []

    def _table(self, node: Node, rows: Rows, axes: tuple[Axis, ...]) -> tuple[Floats, Floats]:
        """The values of an int or a boolean and their probabilities, by value and then by row."""
        reads = random_reads([node])
        if not reads:
            return rows.value(node)[None], np.ones((1, rows.count))
        if (
            len(reads) == 1
            and reads[0].axes <= set(axes)
            and isinstance(family := rows.family(reads[0]), exponential_families.DiscreteBelief)
        ):
            pool, at = rows.edge(reads[0])
            masses = family.expected(pool.belief[:, at])
            return np.broadcast_to(
                rows.function(node, reads[0])(values_of_gate(reads[0].store)[:, None]), masses.shape
            ), masses
        if node.kind is bool or node.high - node.low < _FEW_VALUES:
            chances = [
                self._chance(node.equals(value), rows) for value in values_of_gate(node).tolist()
            ]
            if all(each is not None for each in chances):
                masses = np.array(chances)
                return np.broadcast_to(values_of_gate(node)[:, None], masses.shape), masses
        drawn = self._drawn(node, axes)
        values = np.unique(drawn)
        masses = np.stack(
            [np.bincount(values.searchsorted(each), minlength=len(values)) for each in drawn.T], 1
        )
        return np.broadcast_to(values[:, None], masses.shape), masses / len(drawn)

    def _chance(self, test: Node, rows: Rows) -> Floats | None:
        """Of a test that compares one sum with thresholds."""
        failing = MessageTerm(self.solved.model.terms[0].site, (), ~test, None, NEVER)
        if (match := steps(failing, rows)) is None:
            return None
        (form,) = match.rules[0].arguments
        assert isinstance(form, Linear)
        cavity = gaussian(*self.variables.pools[GAUSSIAN].moments(form))
        return np.exp(match.rules[0].tilted([cavity])[0] + match.constant)

    def _drawn(self, node: Node, axes: tuple[Axis, ...]) -> Floats:
        (drawn,) = self.solved.sampled([node], axes, DRAWS)
        return drawn.reshape(len(drawn), -1)

    def _whole(self, column: SymbolicSequence, rows: Rows) -> list[Distribution]:
        """The joint distribution of a vector or a matrix that is one choice."""
        axes, item = (column.axis,), column.item
        if type(item) is SymbolicSequence:
            axes, item = (*axes, item.axis), item.item  # type: ignore[assignment]
        if type(item) is not Unknown or type(node := item.node) is not Read:
            return []
        array, pool = NodeArray(node, axes), self.variables.pools.get(GAUSSIAN)
        if edge := rows.whole(array, exponential_families.DirichletBelief):
            return [
                multivariate.Dirichlet(vector_of(each))
                for each in (edge.pool.belief[:, edge.at].T + 1).tolist()
            ]
        if edge := rows.whole(array, exponential_families.WishartBelief):
            assert isinstance(edge.pool.family, exponential_families.WishartBelief)
            pairs = zip(*edge.pool.family.shape_and_rate(edge.pool.belief[:, edge.at]), strict=True)
            return [
                multivariate.Wishart(2 * float(shape), _symmetric(np.linalg.inv(2 * rate)))
                for shape, rate in pairs
            ]
        is_vector = isinstance(node.store, laws.Choice) and laws.parameters_of(
            node.store.law, multivariate.MultivariateNormal
        )
        if not (is_vector and len(axes) == 1 and rows.family(node) and pool):
            return []
        numbers = np.stack([rows.edge(each).at for each in array.items()], 1)
        return [
            multivariate.MultivariateNormal(vector_of(mean.tolist()), _symmetric(covariance))
            for mean, covariance in map(pool.jointly, numbers)
            if len(set(numbers[0])) == len(mean)
        ]


def _at(value: Value, places: dict[Axis, int]) -> Value:
    return mapped(value, substitution(places))


def _symmetric(matrix: Floats) -> Value:
    return frozen((matrix + matrix.T) / 2)


def _fitted(drawn: Floats) -> Distribution:
    """The beta, gamma or normal distribution with the mean and variance of some draws."""
    mean, variance, low = float(drawn.mean()), float(drawn.var()), drawn.min()
    if not np.isfinite(variance):
        raise Unsupported(
            "a part of the result is not finite for some likely values; use smc or lmh"
        )
    if low == drawn.max():
        return Dirac(float(low))
    if low > 0 and drawn.max() < 1:
        total = mean * (1 - mean) / variance - 1
        return Beta(mean * total, (1 - mean) * total)
    return (
        Gamma(mean * mean / variance, mean / variance) if low > 0 else Normal(mean, variance**0.5)
    )


def _listed(values: Sequence[Value], masses: Sequence[float]) -> Distribution:
    if all(type(value) is bool for value in values):
        return Flip(
            min(1.0, sum((mass for value, mass in zip(values, masses, strict=True) if value), 0.0))
        )
    return Categorical(vector_of(map(Vector, zip(values, masses, strict=True))))


def mixed(weights: Sequence[float], cases: Sequence[Marginals]) -> dict[Path, Distribution]:
    """The marginals over all cases."""
    if len(cases) == 1:
        return cases[0].found
    # The entries of a joint distribution are there too, so only it may be missing from a case.
    shared = [path for path in cases[0].found if all(path in case.found for case in cases)]
    inner = {path[:depth] for path in shared for depth in range(len(path) + 1)}
    if any(path not in inner for case in cases for path in case.found):
        raise Unsupported("messages cannot describe a result whose shape is random; use smc or lmh")
    return {path: _mixture(weights, [case.found[path] for case in cases]) for path in shared}


def _mixture(weights: Sequence[float], parts: list[Distribution]) -> Distribution:
    if all(part == parts[0] for part in parts):
        return parts[0]
    if not all(part.finite for part in parts):
        return Mixture(vector_of(weights), vector_of(parts))
    rows = [
        (value, weight * exp(float(part.score(value))))
        for weight, part in zip(weights, parts, strict=True)
        for value in part.support() or ()
    ]
    return _listed(*zip(*rows, strict=True))


class BeliefDrawer:
    """Draws results with predicts. Its nodes do not pickle, so a copy has only marginals."""

    def __init__(self, weights: Sequence[float], cases: Sequence[Solved]) -> None:
        self.edges, self.cases = np.cumsum(weights)[:-1], cases
        self.layouts: dict[int, tuple[ResultLayout, list[Store]]] = {}

    def __call__(self, source: Source) -> Value:
        at = int(self.edges.searchsorted(source.uniform()))
        if at not in self.layouts:
            result = Vector(self.cases[at].model.result)
            self.layouts[at] = ResultLayout(result), stores_read(nodes_of(result))
        layout, choices = self.layouts[at]
        drawn = self.cases[at].draw(choices, source.generator, 1)
        contents = {choice: values[0] for choice, values in drawn.items()}
        return layout.rebuild([values_of(output, contents).tolist() for output in layout.outputs])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()
