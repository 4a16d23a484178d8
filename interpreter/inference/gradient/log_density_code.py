"""A graph's log density and its gradient as machine code, with the routines that go with them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from operator import itemgetter
from typing import ClassVar

import numpy as np

from ....stdlib.errors import LambethError, Unsupported
from ....stdlib.numeric import INF
from ...graph.factors import Factors, count_operations, of_kind, operations_of
from ...graph.faults import assignment, explain
from ...graph.nodes import NEVER, constant, read
from ...graph.rewrite import random_nodes, rewriter, stores_read
from ...graph.statements import Check, Choice, DiracLaw, Graph, Observation, Weighting
from ...llvm import FLOATS, SOURCE, Array, Builder, Floats, LLVMModule, NativeSource, Routine
from ...llvm.graph_emitter import GraphEmitter, laid_out
from ...llvm.loop_ir import Buffer, Step, Workspace, Write, nested, rewritten_steps, roots, written
from ...posterior.draws import Draws
from ...posterior.kept_choices import Keeper
from ...syntax.core_tree import Site
from ..compiled_graph.result_rows import Recorder
from ..core.initial_search import impossible
from ..core.initial_values import impossible_start
from . import discrete_updates, marginalisation
from .initial_position import solve_for
from .invalid_parameters import doubted_checks, refuse_invalid_parameters
from .log_joint import LogJoint
from .loop_fusion import fuse_loops, live_steps
from .prior_starts import starting_ranges
from .reverse_mode import ReversePass
from .stable_logistic import fast_softplus

_STARTS = 200
_CANDIDATES = 12
_PROBES = 16


class LogDensityCode:
    """Each routine takes a position, of `size` free numbers, and the `memory` of one chain.

    - `density(position, gradient, memory)` gives the log density, which may be NaN for none.
    - `record(position, memory, source, row)` writes a draw, and gives the log Jacobian.
    - `sweep(position, memory, source)` updates the `stepped` choices, which lie in the memory.
    """

    jacobian: ClassVar[bool] = True
    apart: ClassVar[bool] = False
    """Whether terms that may jump are left out, and their total put after the gradient."""
    standardises: ClassVar[bool] = False

    def __init__(self, graph: Graph) -> None:
        self.joint = joint = LogJoint(graph, jacobian=self.jacobian, standardises=self.standardises)
        if not joint.free:
            message = (
                "this query has no continuous choice to follow a gradient in; try exact or lmh"
            )
            raise Unsupported(message, graph.choices[0].site.position if graph.choices else None)
        self._redraws, self.stepped = marginalisation.marginalise(joint)
        _refuse_locks(joint.factors, self.stepped)
        self.free = Workspace(joint.free.values())
        self.size = self.free.size
        self._starting_ranges = starting_ranges(joint)
        self.recorder = Recorder(graph, choices=graph.keeps)
        self._doubted = doubted_checks(joint)
        self._workspace = Workspace([*graph.choices, *written(joint.definitions)])
        module = LLVMModule()
        self._write_density(module.function("density", (FLOATS, FLOATS, FLOATS), float))
        self.density = module.compile()["density"]
        module = LLVMModule()
        self._write_record(module.function("record", (FLOATS, FLOATS, SOURCE, FLOATS), float))
        known = (
            live_steps(joint.definitions, (term.node for term in self.joint.terms))
            if self.stepped
            else []
        )
        self._write(module, "sweep", discrete_updates.sweep(self.stepped, self.joint.terms, known))
        self._write(
            module, "begin", known + discrete_updates.first_values(self.stepped, joint.rewrite)
        )
        routines = module.compile()
        self.record, self.sweep, self._begin = (routines[n] for n in ("record", "sweep", "begin"))

    # Code

    def _emitter(
        self, code: Builder, position: Array, memory: Array, source: Array | None = None
    ) -> GraphEmitter:
        code.flags = " contract"
        arrays = laid_out(code, self.free, position)
        return GraphEmitter(code, self._workspace, memory, arrays=arrays, source=source)

    def _write_density(self, code: Builder) -> None:
        position, gradient, memory = code.parameters
        total, rough = Buffer(), Buffer()
        definitions, additions = fuse_loops(
            self.joint.definitions,
            {
                total: [term for term in self.joint.terms if not (self.apart and term.rough)],
                rough: [term for term in self.joint.terms if self.apart and term.rough],
            },
        )
        reversal = ReversePass([*self.free.offsets], definitions)
        steps = [
            *(Write(each, (), constant(0.0)) for each in (total, rough)),
            *reversal.cleared(),
            *definitions,
            *reversal.fused(additions, total),
            *reversal.backwards(definitions),
        ]
        emitter = self._emitter(code, position, memory)
        # On the stack, LLVM keeps a scalar in a register.
        self.slopes = reversal.slopes
        located = [each.located for each in self.joint.standardised]
        unwatched = written(steps).difference(located, map(self.slopes.get, located))
        scalars = (each for each in unwatched if isinstance(each, Buffer) and not each.shape)
        emitter.arrays.update((each, code.scratch(FLOATS, 1)) for each in scalars)
        for cell, array in laid_out(code, self.free, gradient).items():
            if cell.shape:
                emitter.arrays[reversal.slopes[cell]] = array
        emitter.run(rewritten_steps(steps, rewriter(fast_softplus, lambda node: not node.fixed)))
        for cell, offset in self.free.offsets.items():
            if not cell.shape:
                gradient[offset] = emitter.value(read(reversal.slopes[cell]))
        if self.apart:
            gradient[self.size] = emitter.value(read(rough))
        code.returns(emitter.value(read(total)))

    def _write_record(self, code: Builder) -> None:
        position, memory, source, row = code.parameters
        total, stretch = Buffer(), Buffer()
        steps = rewritten_steps(self.recorder.steps, self.joint.rewrite)
        for cell, terms in (total, self.joint.jacobians), (stretch, self.joint.stretches):
            steps.append(Write(cell, (), constant(0.0)))
            for axes, node, _ in terms:
                steps += nested(axes, [Write(cell, (), node, add=True)])
        emitter = self._emitter(code, position, memory, source)
        emitter.arrays.update(laid_out(code, self.recorder.row, row))
        emitter.run([*live_steps([*self.joint.definitions, *self._redraws], roots(steps)), *steps])
        if self.standardises:
            row[self.recorder.row.size] = emitter.value(read(stretch))
        code.returns(emitter.value(read(total)))

    def _write(self, module: LLVMModule, name: str, steps: Sequence[Step]) -> None:
        code = module.function(name, (FLOATS, FLOATS, SOURCE), bool)
        self._emitter(code, *code.parameters).run(steps)
        code.returns(bool(steps))

    @cached_property
    def _expand(self) -> Routine:
        """Puts the value of every continuous choice and recurrence in the memory."""
        module = LLVMModule()
        self._write(module, "expand", self.joint.definitions)
        return module.compile()["expand"]

    # Use

    @cached_property
    def runs_per_density(self) -> float:
        """The work of the density in whole runs, which is more if it sums out discrete choices."""
        joint = self.joint
        if len(self.stepped) == len(joint.discrete):
            return 1.0
        nodes = random_nodes([*(term.node for term in joint.terms), *roots(joint.definitions)])
        return max(sum(map(operations_of, nodes)) / count_operations(joint.factors), 1)

    def memory(self) -> Floats:
        return self._workspace.allocate()

    def start(
        self,
        source: NativeSource,
        memory: Floats,
        *,
        needs_slope: bool = True,
        initial: Mapping[Choice, Floats] | None = None,
    ) -> Floats:
        """The best of a few random positions that have a finite density and gradient.

        One alone too often lies where a recurrence explodes, and a chain never gets out.
        """
        gradient, random = np.zeros(self.size + 1), np.random.default_rng(source.below(1 << 52))
        evaluate = self.density.bind(position := np.zeros(self.size), gradient, memory)
        self._check_prior()
        found: list[tuple[float, Floats, Floats]] = []
        slopeless = found.copy()
        for attempt in range(_STARTS):
            centre, reach = self._starting_ranges
            if attempt >= 2 * _CANDIDATES:
                centre, reach = centre * (attempt % 2), np.array(10 ** random.uniform(-3, 2.5))
            position[:] = centre + reach * random.uniform(-1, 1, self.size)
            for routine in [self._begin, self.sweep, self.sweep] if self.stepped else []:
                routine(position, memory, source)
            if initial and not self._place(initial, position, memory, source):
                if not found and attempt >= _CANDIDATES:
                    raise impossible_start(None)
                continue
            value = evaluate() + gradient[-1]
            if abs(value) < INF:
                kept = found if np.isfinite(gradient).all() else slopeless
                kept.append((value, position.copy(), memory.copy() if self.stepped else memory))
            if len(found) == _CANDIDATES:
                break
        if not needs_slope:
            found = found or slopeless
        if initial and not found:
            raise impossible_start(None)
        if not found:
            site = self._explain(random.uniform(-2, 2, self.size), memory, source, random)
            raise impossible(site, f"none of {_STARTS} starting points")
        _, position, memory[:] = max(found, key=itemgetter(0))
        self._probe(position, random)
        return position

    def _place(
        self,
        initial: Mapping[Choice, Floats],
        position: Floats,
        memory: Floats,
        source: NativeSource,
    ) -> bool:
        """Give some choices their values, in program order, and say whether that could be done."""
        expand, view = self._expand, self._workspace.view
        for choice in filter(initial.__contains__, self.stepped):
            view(memory, choice)[...] = initial[choice]

        def values(choice: Choice) -> Floats:
            expand(position, memory, source)
            return view(memory, choice)

        return all(
            solve_for(initial[choice], self.free.view(position, cell), partial(values, choice))
            for choice, cell in self.joint.free.items()
            if choice in initial
        )

    def _check_prior(self) -> None:
        if self._doubted:
            memory, random = self.memory(), np.random.default_rng(0)
            self._expand(random.uniform(-2, 2, self.size), memory, NativeSource(0))
            refuse_invalid_parameters(
                self.joint.factors, self._doubted, self._workspace.contents(memory)
            )
            self._doubted = {}

    def _explain(
        self, position: Floats, memory: Floats, source: NativeSource, random: np.random.Generator
    ) -> Site | None:
        """What scores zero at a position, with any values of the choices that are summed out."""
        for choice in self.joint.discrete:
            if choice.count < INF:
                values = random.integers(int(choice.count), size=choice.shape)
                self._workspace.view(memory, choice)[...] = values + (
                    choice.low if choice.kind is int else 0
                )
        self._expand(position, memory, source)
        contents = self._workspace.contents(memory)
        for state, shared in self.joint.hoisted.items():
            contents[state] = np.broadcast_to(contents[shared], state.shape)
        return explain(self.joint.factors, assignment(contents))

    def _probe(self, position: Floats, random: np.random.Generator) -> None:
        """Raise any fault that discrete choices alone cause, which is an error and no
        divergence."""
        checks = (each.statement for each in of_kind(self.joint.factors, Check))
        moves = self.joint.jumps.moves
        doubted = {each.position for each in checks if not (each.holds.fixed or moves(each.holds))}
        for _ in range(_PROBES if doubted else 0):
            try:
                self._explain(position, self.memory(), NativeSource(0), random)
            except LambethError as error:
                if error.position in doubted:
                    raise

    def draws(self, log_densities: Floats, rows: Floats, keeper: Keeper | None = None) -> Draws:
        """Draws from rows that each hold the log Jacobian and then a record."""
        draws = self.recorder.draws(rows[:, 1:], keeper)
        joint = log_densities - rows[:, 0] if self.jacobian else log_densities
        best = int(np.fmax(joint, -INF).argmax())
        draws.best = float(joint[best]), draws.values[best]
        return draws

    def names(self) -> Iterator[str]:
        """The names of the unconstrained parameters, in order."""
        for number, cell in enumerate(self.free.offsets):
            for place in np.ndindex(cell.shape):
                yield (cell.name or f"choice-{number}") + "".join(f"[{at}]" for at in place)

    def refuse_steps(self, what: str) -> None:
        if self.stepped:
            message = f"{what} needs this discrete choice summed out, and it cannot be; try nuts"
            raise Unsupported(message, self.stepped[0].site.position)


def _refuse_locks(factors: Factors, stepped: Sequence[Choice]) -> None:
    """A hard constraint may leave no way from one state to another by changing one site."""
    for factor in factors:
        if not isinstance(each := factor.statement, Weighting | Observation):
            continue
        hard = (
            each.log_weight is NEVER if isinstance(each, Weighting) else type(each.law) is DiracLaw
        )
        if hard and not set(stepped).isdisjoint(stores_read(factor.nodes)):
            message = (
                "this constraint could trap the Gibbs steps between trajectories; try lmh or smc"
            )
            raise Unsupported(message, each.site.position)
