"""Draws from a graph that ignore its data, in machine code, and the distance between two sets.

The generator is seeded afresh at each draw, from the run, the place and the pass. So a draw has
the same random numbers in both programs and under all offsets, whichever branches came before it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from math import prod
from typing import NamedTuple

import numpy as np

from ...stdlib.numeric import INF, NAN
from ...stdlib.registry import Effect, Library
from ...stdlib.values import Map, Sequential, Value, show
from ..graph.densities import new_choice
from ..graph.factors import AnyFactor, PlateHeader, flatten, variables
from ..graph.nodes import (
    TRUE,
    Axis,
    Data,
    Node,
    Recurrence,
    Store,
    all_of,
    apply,
    constant,
    index,
    read,
    real,
    select,
)
from ..graph.rewrite import pick, stores_read, vector
from ..graph.statements import (
    Check,
    Choice,
    DiracLaw,
    DiscreteLaw,
    Graph,
    Law,
    MixtureLaw,
    Observation,
    Weighting,
)
from ..graph.symbolic_values import GuardedUnion, SymbolicSequence, Unknown, is_known, nodes_of
from ..inference.compiled_graph.lowering import draw_steps, guarded, lower_factors, recurrence_steps
from ..llvm import FLOATS, INTS, SOURCE, Array, Floats, Ints, LLVMModule, NativeSource, jit
from ..llvm.graph_emitter import GraphEmitter
from ..llvm.loop_ir import Buffer, LoopStep, Step, Workspace, Write
from ..staging.branch_merging import as_real
from ..staging.primitives import rule
from ..syntax.core_tree import Site

_OFFSETS = Buffer(float, (2**20,))
_STATE = Buffer(int, (4,))
_MOST_PARTS = 16
_LEVELS = (np.arange(2000) + 0.5) / 2000


@Library("lambeth.core")("%offset", effect=Effect.RANDOM)
def _offset(place: int) -> float:
    """Stands for an offset in a program that is only staged, so that one graph serves them all."""
    raise NotImplementedError


rule("%offset", namespace="lambeth.core")(lambda context, place: Unknown(read(_OFFSETS, place)))


class Quantity(NamedTuple):
    """What is compared: an observed value, a factor, or a part of the result."""

    label: str
    place: int = 0


class ForwardSimulator:
    """A graph that draws its observations. Each run records one pass of each loop, at random."""

    def __init__(self, graph: Graph) -> None:
        self.rows: dict[Quantity, list[int]] = defaultdict(list)
        self.checks: list[Check] = []
        self.work = 1
        """How many draws a run makes."""
        self._graph, self._draws = graph, Counter[tuple[int, str]]()
        self._lines: dict[int, list[Site]] = defaultdict(list)
        self._row, self._seeds = Buffer(float, (2**20,)), Buffer(int, (4,))
        self._fault, self._width = Buffer(float), 1
        self._factors, self._detached = flatten(graph.body), cache(self._is_detached)
        steps = [
            Write(self._fault, (), constant(-1.0)),
            *lower_factors(self._factors, self._lower, self._loop),
        ]
        parts = chain(_parts("result", graph.result), _parts("predicts", graph.predicts))
        steps += (self._record(Quantity(label), node) for label, node in islice(parts, _MOST_PARTS))
        self._compile([*steps, Write(self._row, (constant(0),), read(self._fault))])

    def _compile(self, steps: Sequence[Step]) -> None:
        module, workspace = LLVMModule(), Workspace()
        code = module.function("run", (FLOATS, SOURCE, INTS, FLOATS, FLOATS), float)
        memory, source, seeds, offsets, row = code.parameters
        arrays: dict[Store, Array] = {
            _STATE: source,
            self._seeds: seeds,
            _OFFSETS: offsets,
            self._row: row,
        }
        GraphEmitter(code, workspace, memory, arrays=arrays, source=source).run(steps)
        code.returns(code.constant(0.0))
        self._routine, self._memory = module.compile()["run"], workspace.allocate()

    def draws(self, seeds: Ints, offsets: Sequence[float] = ()) -> ForwardDraws:
        table = np.full((len(seeds), self._width), NAN)
        given = np.array([*offsets, 0.0])
        _runs(self._routine, self._memory, NativeSource(0), seeds.ravel(), given, table.reshape(-1))
        values = {quantity: table[:, rows] for quantity, rows in self.rows.items()}
        return ForwardDraws(values, table[:, 0])

    def _lower(self, factor: AnyFactor) -> Sequence[Step]:
        each, axes = factor.statement, factor.axes
        if isinstance(each, Recurrence):
            return recurrence_steps(factor)
        if isinstance(each, Check):
            first, number = each.fails & (read(self._fault) < 0.0), float(len(self.checks))
            self.checks.append(each)
            return [Write(self._fault, (), select(first, number, read(self._fault)))]
        if isinstance(each, Choice):
            looped = (plate.axis for plate in factor.plates if not self._detached(plate))
            self.work += prod(axis.size for axis in (*looped, *each.event))
            return guarded(each.guard, [*self._seeding(each.site, axes), *draw_steps(each)])
        self.work += 1
        recorded = all_of(index(plate.axis).equals(self._chosen(plate)) for plate in factor.plates)
        return guarded(each.guard & recorded, self._weighing(each, axes))

    def _loop(self, plate: PlateHeader, inner: list[Step]) -> list[Step]:
        if not self._detached(plate):
            return [LoopStep(plate.axis, inner)]
        chosen = self._chosen(plate)
        return [LoopStep(plate.axis, inner, start=chosen, stop=chosen + 1, typical=1)]

    def _chosen(self, plate: PlateHeader) -> Node:
        """The pass of a plate that this run records."""
        digits = apply("floordiv", read(self._seeds, 3), 1009 ** min(plate.depth, 4))
        return apply("mod", digits, plate.axis.size)

    def _is_detached(self, plate: PlateHeader) -> bool:
        """Whether one pass of a plate is enough, so that a run costs the same for any data."""
        inside = variables([each for each in self._factors if plate in each.plates])
        roots = nodes_of((self._graph.result, self._graph.predicts))
        roots += (node for each in self._factors if plate not in each.plates for node in each.nodes)
        return not plate.sequential and set(inside).isdisjoint(stores_read(roots))

    def _seeding(self, site: Site, plates: tuple[Axis, ...]) -> list[Step]:
        """Seed the generator for one draw, from products of random odd words that wrap round."""
        key = site.position.line, site.kind
        self._draws[key] += 1
        random = np.random.default_rng([key[0], len(key[1]), self._draws[key]])
        steps: list[Step] = [Write(_STATE, (constant(3),), constant(1))]
        for word, salt in enumerate(random.integers(2**60, size=3).tolist()):
            factor: Node = constant(2 * salt + 1)
            for axis in plates:
                factor += read(Data(2 * random.integers(2**58, size=axis.size)), index(axis))
            steps.append(Write(_STATE, (constant(word),), read(self._seeds, word) * factor))
        return steps

    def _weighing(self, statement: Observation | Weighting, plates: tuple[Axis, ...]) -> list[Step]:
        site, line = statement.site, statement.site.position.line
        sites = self._lines[line]
        sites += [site] if site not in sites else []
        name = site.name if site.name and not site.name.endswith(("#", "__auto__")) else site.kind
        quantity = Quantity(f"{name} on line {line}", sites.index(site))
        if isinstance(statement, Weighting):
            weight = real(statement.log_weight)
            return [self._record(quantity, select(weight > -INF, weight, 0.0))]
        steps = self._seeding(site, plates)

        def drawn(law: Law) -> Node:
            if isinstance(law, DiracLaw):
                return law.value
            if isinstance(law, MixtureLaw):
                return pick(
                    drawn(DiscreteLaw(vector(law.weights))),
                    [real(drawn(each)) for each in law.parts],
                )
            steps.extend(draw_steps(choice := new_choice(site, TRUE, law)))
            return read(choice, *(0 for _ in choice.event))

        value = drawn(statement.law)
        return [*steps, self._record(quantity, value)]

    def _record(self, quantity: Quantity, value: Node) -> Step:
        self.rows[quantity].append(self._width)
        self._width += 1
        return Write(self._row, (constant(self._width - 1),), real(value))


@jit
def _runs(
    run: Callable[..., float],
    memory: Floats,
    source: NativeSource,
    seeds: Ints,
    offsets: Floats,
    table: Floats,
) -> None:
    count = len(seeds) // 4
    width = len(table) // count
    for each in range(count):
        run(memory, source, seeds[4 * each :], offsets, table[width * each :])


def run_seeds(count: int, seed: int) -> Ints:
    return np.random.default_rng(seed).integers(2**63, size=(count, 4))


def _parts(label: str, value: Value) -> Iterator[tuple[str, Node]]:
    """The random numbers in a value, with the ends of a long sequence standing for it all."""
    if is_known(value):
        return
    if (node := as_real(value)) is not None:
        yield label, node
    elif type(value) is GuardedUnion:
        yield label, value.place
    elif type(value) is SymbolicSequence:
        yield from _parts(f"first of {label}", value.at(0))
        yield from _parts(f"last of {label}", value.at(value.size - 1))
    elif isinstance(value, Map | Sequential):
        for key, item in value.items() if isinstance(value, Map) else enumerate(value):
            yield from _parts(f"{label} {show(key)}", item)


class ForwardDraws(NamedTuple):
    """For each run, a row of each quantity's values, NaN for none, and its first failed check."""

    values: dict[Quantity, Floats]
    faults: Floats


class ReferenceDraws:
    """The original's draws of one quantity, to which others are compared."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.share, self.quantiles = _summary(values)
        self.sd = float(self.quantiles.std()) or 1.0
        self.whole = bool((self.quantiles % 1 == 0).all())

    def distance(self, values: Floats) -> float:
        """The Wasserstein distance in sds, plus that of whether a run has the quantity at all.

        Where the original's values are whole, a density is only ever asked for at whole numbers,
        and stands there for the mass that rounds to them. So draws are compared once rounded.
        """
        share, quantiles = _summary(values)
        gap = abs((quantiles.round() if self.whole else quantiles) - self.quantiles).mean()
        middle = (share + self.share) / 2
        presence = abs(share - self.share) / ((middle * (1 - middle)) ** 0.5 or 1)
        return float(gap / self.sd * bool(share and self.share) + presence)


def _summary(values: Floats) -> tuple[float, Floats]:
    present = np.sort(values[np.isfinite(values)])
    if not len(present):
        return 0.0, np.zeros(len(_LEVELS))
    return float(np.isfinite(values).any(1).mean()), present[(_LEVELS * len(present)).astype(int)]
