"""A graph's pieces as machine code, with a particle in each vector lane.

Each entry of each store is a row of memory with a number for every particle. The code finds the
rows in a table of addresses, so that `population` can move and reuse them.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from math import prod

from ....stdlib.numeric import INF
from ...graph.factors import AnyFactor, Factors, flatten, of_kind, variables
from ...graph.nodes import ZERO, Axis, Data, Node, Recurrence, Store, index, read, real
from ...graph.rewrite import counters, substitution
from ...graph.statements import Check, Choice, Graph
from ...llvm import FLOATS, INTS, LANES, SOURCE, Array, Builder, LLVMModule, Value
from ...llvm.graph_emitter import GraphEmitter
from ...llvm.graph_expressions import SELECTED, pick
from ...llvm.loop_ir import Buffer, Step, Workspace, Write, rewritten_steps, roots, written
from ...llvm.maths import exp, greatest
from ...llvm.registers import Pointer
from .incremental_sums import with_running_totals
from .lowering import lower_factors, simulation_steps, weight_steps
from .result_rows import Recorder
from .smc_segments import ResamplingSegment, cut, schedule

BLOCK = LANES
"""Rows are padded to a multiple of this."""
WEIGHT, JOINT, HITS = range(3)
"""The first rows: each particle's log weight, log joint density and point masses hit."""
_TOTALS = [Buffer() for _ in range(3)]


class SegmentCode:
    """`routines` has one for each piece. The last piece fills the rows of the recorder's cells."""

    def __init__(self, graph: Graph) -> None:
        self.recorder = Recorder(graph)
        factors, recording = with_running_totals(self.factors_of(graph), self.recorder.steps)
        self.pieces, length = cut(factors)
        self.pieces.append(ResamplingSegment(()))
        self.pieces[-1].times += length
        self.draws = [bool(of_kind(piece.factors, Choice)) for piece in self.pieces]
        self.weighs = [any(each.is_likelihood for each in piece.factors) for piece in self.pieces]
        self.counts_hits = any(each.hits is not ZERO for each in factors)
        programs = [
            lower_factors(each.factors, self._steps_of, depth=len(each.axes))
            for each in self.pieces
        ]
        programs[-1] = recording
        self.entries = Workspace([*_TOTALS, *variables(factors)])
        self.stops = schedule(self.pieces, [*map(roots, programs)], self.entries)
        chosen = (
            self.entries.offsets[each] + at
            for each in graph.choices
            for at in range(prod(each.shape))
        )
        self.kept_at = {entry: place for place, entry in enumerate(chosen)}
        """For each entry that holds a choice, its place among a draw's kept choices."""
        self.first_output = self.entries.size
        for cell in self.recorder.row.offsets:
            self.entries.offset(cell)
        changes = (sum(map(len, stop.writes)) - len(stop.drops) for stop in self.stops)
        self.most_rows = (
            max(map(len, (stop.drops for stop in self.stops)))
            + max(accumulate(changes, initial=0))
            + self.recorder.row.size
        )
        module = LLVMModule()
        for number, (piece, steps) in enumerate(zip(self.pieces, programs, strict=True)):
            self._write(
                module.function(str(number), (SOURCE, INTS, int, int, int), float), piece, steps
            )
        _write_shares(module.function("shares", (FLOATS, FLOATS, FLOATS, float)))
        *self.routines, self.shares = module.compile().values()

    def factors_of(self, graph: Graph) -> Factors:
        """The factors that a run goes through."""
        return flatten(graph.body)

    def _steps_of(self, factor: AnyFactor) -> Iterator[Step]:
        yield from simulation_steps(factor)
        statement, term, hits = factor.statement, factor.term, factor.hits
        if not isinstance(statement, Choice):
            yield from weight_steps(_TOTALS[WEIGHT], term)
        if not isinstance(statement, Check | Recurrence):
            yield Write(_TOTALS[JOINT], (), term, add=True)
        if hits is not ZERO:
            yield Write(_TOTALS[HITS], (), real(hits), add=True)

    def _write(self, code: Builder, piece: ResamplingSegment, steps: list[Step]) -> None:
        """Compile one pass for a range of particles, returning their greatest log weight or NaN."""
        source, rows, place, start, stop = code.parameters
        emitter, passes = (
            _Particles(code, self.entries, rows, source=source),
            Axis(len(piece.times)),
        )
        emitter.places[passes] = place
        steps = rewritten_steps(steps, substitution(counters(piece.axes, index(passes))))
        emitter.prepare(roots(steps), {*self.entries.offsets, *written(steps)})
        width = emitter.draws_at_once = emitter.width
        top = code.variable(code.constant(-INF).broadcast(width))
        faulty = code.variable(code.constant(False).broadcast(width))
        totals = [each for each in _TOTALS if each in written(steps)]
        with code.loop(start, stop, width) as first, emitter.scope():
            emitter.first = first
            for total in totals:
                emitter.hold(total)
            emitter.run(steps)
            log_weight = emitter.value(read(_TOTALS[WEIGHT]))
            top.set(greatest(top.get(), log_weight))
            faulty.set(faulty.get() | ~(log_weight < INF))
            for total in totals:
                emitter.release(total)
        code.returns(code.select(faulty.get().any(), float("nan"), top.get().greatest()))


def _write_shares(code: Builder) -> None:
    """Exponentiate log weights less their greatest, and add up the results and their squares."""
    logs, shares, sums, top = code.parameters
    width = LANES
    total, squares = (code.variable(code.constant(0.0).broadcast(width)) for _ in range(2))
    with code.loop(0, logs.length, width) as first:
        # Arithmetic that gives a subnormal number is slow, and here makes no difference.
        excess = logs.load(first, width) - top
        share = code.select(excess > -300.0, exp(greatest(excess, code.constant(-300.0))), 0.0)
        shares.store(first, share)
        total.set(total.get() + share)
        squares.set(squares.get() + share * share)
    sums[0], sums[1] = total.get().sum(), squares.get().sum()


class _Particles(GraphEmitter):
    """`memory` is the table of rows. A store that has none, such as a recipe's, is on the stack.

    A `When` runs its body in every lane if any needs it: no particle uses a choice it did not make.
    """

    first: Value

    def varies(self, node: Node) -> bool:
        return not node.fixed

    def hold(self, total: Store) -> None:
        """Keep a total in a register until it is released."""
        value = self.read(total, ())
        self.arrays[total] = self.code.scratch(FLOATS, self.width)
        self.write(total, (), value, False)

    def release(self, total: Store) -> None:
        value = self.read(total, ())
        del self.arrays[total]
        self.write(total, (), value, False)

    def row(self, store: Store, position: Value | int) -> Array:
        """An entry's numbers, from the first lane's on."""
        type = FLOATS if store.kind is float else INTS
        if store in self.workspace.offsets and store not in self.arrays:
            address = self.memory[position + self.workspace.offsets[store]]
            return Array(type, address.cast("inttoptr", Pointer), self.first).view(self.first)
        if store not in self.arrays:
            self.arrays[store] = self.code.scratch(type, prod(store.shape) * self.width)
        return self.arrays[store].view(position * self.width)

    def read(self, store: Store, indices: tuple[Node, ...]) -> Value:
        if isinstance(store, Data):
            return super().read(store, indices)
        position, size = self.position(store.shape, indices), prod(store.shape)
        if position.width == 1:
            return self.row(store, position).load(0, self.width)
        if size <= SELECTED:
            return pick(position, *(self.row(store, at).load(0, self.width) for at in range(size)))
        return self.row(store, position).gather(self.code.lanes(self.width))

    def write(self, store: Store, indices: tuple[Node, ...], value: Value, add: bool) -> None:
        row = self.row(store, self.position(store.shape, indices))
        row.store(0, value + row.load(0, self.width) if add else value.broadcast(self.width))
