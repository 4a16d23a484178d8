"""The part of a Markov chain's move that depends on the graph, as machine code.

A chain's state is one array with an entry for every choice that the program might make. Each
routine takes the number of a choice and of one of its entries. The number after the last choice's
stands for the whole run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from ....stdlib.random import Source
from ...graph.factors import (
    AnyFactor,
    PlateHeader,
    flatten,
    of_kind,
)
from ...graph.faults import assignment, explain
from ...graph.nodes import TRUE, ZERO, Axis, Node, Recurrence, apply, index, read, real, select
from ...graph.rewrite import counters, substitution
from ...graph.statements import Choice, Graph
from ...llvm import FLOATS, SOURCE, Bools, Floats, Ints, LLVMModule, Routine
from ...llvm.arrays_and_types import Callee
from ...llvm.graph_emitter import GraphEmitter, laid_out
from ...llvm.loop_ir import Buffer, Step, Workspace, Write, rewritten_steps
from ...syntax.core_tree import Site
from .lowering import (
    draw_steps,
    guarded,
    lower_factors,
    recurrence_steps,
    simulation_steps,
    weight_steps,
)
from .markov_blankets import (
    LAST_CHANGE,
    LAST_SCORED,
    BlanketFinder,
    DependentPasses,
    MarkovBlanket,
)
from .result_rows import Recorder

PRIOR, LIKELIHOOD, OWN, UNMATCHED, HITS, ACTIVE, LEAST_WINDOW = range(7)
"""The first entries of a state, where the routines leave their totals. LEAST_WINDOW is the fewest
passes to follow a change through a scan: scores compare only over equal windows."""
TOTALS = [Buffer() for _ in range(7)]

Action = Callable[[Source, Floats, int, int], None]


class MoveRoutines(NamedTuple):
    count_active: Action
    """Set ACTIVE to 1 if the run makes this entry, or to how many it makes in all."""
    draw: Action
    """Draw the entry from its law."""
    draw_newly_active: Action
    """Draw the choices that it has switched on, and set ACTIVE to the change in their number."""
    commit: Action
    """Note, once a move is accepted, which of the choices that it may switch are made."""
    update_recurrences: Action
    """Bring up to date the recurrences that it feeds."""
    score: Action
    """Add up the Markov blanket in PRIOR, LIKELIHOOD and HITS. Of PRIOR, OWN is the entry's own
    term, and UNMATCHED that of the choices which were switched on or off."""
    record: Callable[[Floats, Floats], None]


class SiteTables(NamedTuple):
    """Tables by choice. All the entries are numbered in one sequence, and `owners` is by those."""

    owners: Ints
    firsts: Ints
    offsets: Ints
    widths: Ints
    """How many numbers an entry has."""
    optional: Bools
    switching: Bools
    feeding: Bools
    lows: Floats
    highs: Floats


class RescoringCode:
    def __init__(self, graph: Graph) -> None:
        self.factors = flatten(graph.body)
        self.choices = choices = graph.choices
        self.recorder = Recorder(graph)
        self.workspace = Workspace([*TOTALS, *choices])
        blankets = BlanketFinder(self.factors)
        self.priors = blankets.priors
        self.blankets = [*map(blankets.of, choices)]
        self.blanket_runs = blankets.blanket_runs(self.blankets)
        entries = [prod(axis.size for axis in choice.plates) for choice in choices]
        self.sites = SiteTables(
            np.repeat(np.arange(len(choices) + 1), [*entries, 1]),
            np.cumsum([0, *entries]),
            np.array([*map(self.workspace.offset, choices)], int),
            np.array([prod(axis.size for axis in each.event) for each in choices], int),
            np.array([*(each.guard is not TRUE for each in choices), False]),
            np.array([bool(each.switched) for each in self.blankets], bool),
            np.array([bool(each.states) for each in self.blankets], bool),
            np.array([each.low for each in choices], float),
            np.array([each.high for each in choices], float),
        )
        self.by_name = self.new_writer().compile(blankets.whole())
        self.routines = MoveRoutines(*map(self.by_name.__getitem__, MoveRoutines._fields))
        self.unknown_density: Callable[[Floats], float] = self.by_name["unknown density"]

    def new_writer(self) -> RescoringWriter:
        return RescoringWriter(self)

    def explain(self, state: Floats) -> Site | None:
        """Where a run first scores zero. A fault before that place is raised."""
        return explain(self.factors, assignment(self.workspace.contents(state)))

    @cached_property
    def ordered_density(self) -> Callable[[Floats], float]:
        """A whole run's log density in program order, which is NaN only if a fault counts."""
        module, total = LLVMModule(), TOTALS[PRIOR]
        code = module.function("ordered_density", (FLOATS,), float)
        emitter = GraphEmitter(code, self.workspace, code.parameters[0])
        emitter.run([Write(total, (), real(0))])
        emitter.run(
            lower_factors(
                self.factors,
                lambda each: [*recurrence_steps(each), *weight_steps(total, each.term)],
            )
        )
        code.returns(emitter.value(read(total)))
        return module.compile()["ordered_density"]


def _adding(total: int, term: Node) -> Iterator[Step]:
    if real(term) is not real(0):
        yield Write(TOTALS[total], (), real(term), add=True)


def _clearing(*totals: int) -> list[Step]:
    return [Write(TOTALS[total], (), real(0)) for total in totals]


def _noticing(state: Recurrence, blanket: MarkovBlanket) -> Iterator[Step]:
    """Stretch the window to this pass, if the state's entry is about to change."""
    if blanket.window and state.axes[:1] == blanket.window.axes:
        same = state.step.equals(read(state, *state.places))
        passed = select(same, 0, index(state.axes[0]))
        yield Write(LAST_CHANGE, (), apply("max", read(LAST_CHANGE), passed))


class RescoringWriter:
    def __init__(self, kernel: RescoringCode) -> None:
        self.kernel = kernel
        self.module = LLVMModule()
        self.entry = Axis(1)
        """Runs over the entries of the choice in hand."""
        self.shared: dict[tuple[AnyFactor, ...], Callee] = {}
        self.matched = {
            choice: Buffer(bool, choice.shape[: len(choice.plates)])
            for blanket in kernel.blankets
            for choice in blanket.switched
        }
        self.marks = {choice: Buffer(bool, cell.shape) for choice, cell in self.matched.items()}

    def compile(self, whole: MarkovBlanket) -> Mapping[str, Routine]:
        kernel, module = self.kernel, self.module
        for name in MoveRoutines._fields[:-1]:
            code = module.function(name, (SOURCE, FLOATS, int, int))
            source, state, number, entry = code.parameters
            for case in code.cases(number, len(kernel.choices) + 1):
                emitter = GraphEmitter(code, kernel.workspace, state, source=source)
                if case == len(kernel.choices):
                    self.for_run(name, emitter, whole)
                    continue
                choice = kernel.choices[case]
                self.entry = Axis(prod(axis.size for axis in choice.plates))
                emitter.places[self.entry] = entry
                self.for_choice(name, emitter, choice, kernel.blankets[case])
        code = module.function("record", (FLOATS, FLOATS))
        state, row = code.parameters
        arrays = laid_out(code, kernel.recorder.row, row)
        GraphEmitter(code, kernel.workspace, state, arrays=arrays).run(kernel.recorder.steps)
        module.function("unknown density", (FLOATS,), float).returns(np.nan)
        return module.compile()

    def for_run(self, name: str, emitter: GraphEmitter, whole: MarkovBlanket) -> None:
        if name == "count_active":
            emitter.run(_clearing(ACTIVE))
            for prior in self.kernel.priors.values():
                emitter.run(whole.reaches[prior].over(ZERO, [*_adding(ACTIVE, prior.guard)]))
        elif name == "draw":
            emitter.run(
                lower_factors(
                    self.kernel.factors,
                    lambda each: [*simulation_steps(each), *self.marking(each.statement)],
                )
            )
        elif name == "score":
            self.score(emitter, whole, [])

    def for_choice(
        self, name: str, emitter: GraphEmitter, choice: Choice, blanket: MarkovBlanket
    ) -> None:
        here = substitution(counters(choice.plates, index(self.entry)))
        if name == "count_active" and choice.guard is not TRUE:
            emitter.run([Write(TOTALS[ACTIVE], (), real(here(choice.guard)))])
        elif name == "draw":
            emitter.run(rewritten_steps(draw_steps(choice), here))
        elif name == "commit":
            for each in blanket.switched:
                emitter.run(self.switching(blanket, each, self.marking(each)))
        elif name == "draw_newly_active" and blanket.switched:
            emitter.run([*_clearing(ACTIVE), *self.following(blanket, True)])
        elif name == "update_recurrences" and blanket.states:
            emitter.run(self.following(blanket, False))
        elif name == "score":
            own = here(self.kernel.priors[choice].term)
            first = [
                Write(TOTALS[OWN], (), own),
                *_adding(PRIOR, ZERO if blanket.covers_own else own),
            ]
            self.score(emitter, blanket, first)

    def marking(self, statement: object) -> list[Step]:
        if isinstance(statement, Choice) and statement in self.marks:
            return [Write(self.marks[statement], statement.places, statement.guard)]
        return []

    def score(self, emitter: GraphEmitter, blanket: MarkovBlanket, first: list[Step]) -> None:
        emitter.run([*_clearing(PRIOR, LIKELIHOOD, UNMATCHED, HITS), *first])
        for reach, members in blanket.groups():
            switched = [
                each for each in of_kind(members, Choice) if each.statement in blanket.switched
            ]
            if type(reach) is DependentPasses and reach.pairs is None and not switched:
                emitter.call(self.everywhere(reach, members), TOTALS)
                continue
            steps = self.scoring(members)
            for each in switched:
                matched = read(self.matched[each.statement], *each.statement.places)
                steps += _adding(UNMATCHED, select(matched, 0.0, each.term))
            emitter.run(reach.over(index(self.entry), steps))

    def scoring(self, members: Iterable[AnyFactor]) -> list[Step]:
        steps: list[Step] = []
        for each in members:
            steps += _adding(LIKELIHOOD if each.is_likelihood else PRIOR, each.term)
            steps += _adding(HITS, each.hits)
        return steps

    def everywhere(self, reach: DependentPasses, members: tuple[AnyFactor, ...]) -> Callee:
        """A function that scores every pass of some factors, which many blankets may share."""
        if members not in self.shared:
            code = self.module.function(f"terms {len(self.shared)}", (FLOATS,), linkage="internal")
            emitter = GraphEmitter(code, self.kernel.workspace, code.parameters[0])
            emitter.run(reach.over(ZERO, self.scoring(members)))
            self.shared[members] = code.callee
        return self.shared[members]

    def switching(
        self, blanket: MarkovBlanket, choice: Choice, steps: list[Step]
    ) -> Sequence[Step]:
        """Run steps for each entry of a choice that `following` visits."""
        if not choice.plates:
            return steps
        inner = DependentPasses(choice.plates[1:]).over(ZERO, steps)
        return self.visited(blanket, choice.plates[0]).over(index(self.entry), inner)

    def visited(self, blanket: MarkovBlanket, axis: Axis) -> DependentPasses:
        """The passes of an outermost plate in which any choice may be switched or state change."""
        if blanket.window and blanket.window.axes[0] is axis:
            return blanket.window
        if any(state.axes[0] is axis for state in blanket.states):
            return DependentPasses((axis,))
        inside = [
            blanket.reaches[each] for each in blanket.switched.values() if each.axes[:1] == (axis,)
        ]
        return reduce(DependentPasses.__or__, map(DependentPasses.outermost, inside))

    def following(self, blanket: MarkovBlanket, redraw: bool) -> list[Step]:
        """Steps that pass on a choice's change in program order: to recurrences, and if `redraw` to
        the choices that it switches."""

        def lower(factor: AnyFactor) -> Iterator[Step]:
            each = factor.statement
            if isinstance(each, Recurrence) and each in blanket.states:
                yield from (*_noticing(each, blanket), *recurrence_steps(factor))
            elif redraw and isinstance(each, Choice) and each in blanket.switched:
                before = read(self.marks[each], *each.places)
                yield from guarded(each.guard & ~before, draw_steps(each))
                yield from _adding(ACTIVE, real(each.guard) - real(before))
                yield Write(self.matched[each], each.places, each.guard & before)

        def loop(plate: PlateHeader, inner: list[Step]) -> Sequence[Step]:
            reach = (
                DependentPasses((plate.axis,)) if plate.depth else self.visited(blanket, plate.axis)
            )
            if reach is blanket.window:
                reach = replace(blanket.window, last=LAST_CHANGE)
            return reach.over(index(self.entry), inner)

        steps = lower_factors(self.kernel.factors, lower, loop)
        if blanket.window:
            last = blanket.window.first(index(self.entry)) + apply(
                "int", read(TOTALS[LEAST_WINDOW])
            )
            steps.insert(0, Write(LAST_CHANGE, (), last))
            if redraw or not blanket.switched:
                steps.append(Write(LAST_SCORED, (), read(LAST_CHANGE)))
        return steps
