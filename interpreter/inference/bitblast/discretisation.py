"""A hybrid program as a finite problem, at some number of bits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ....stdlib.distributions import Distribution
from ....stdlib.errors import Unsupported
from ....stdlib.values import Vector
from ...graph.densities import support
from ...graph.factors import ScoredFactor
from ...graph.nodes import Node, apply, constant, select
from ...graph.rewrite import replacement, walk
from ...graph.statements import Choice
from ...posterior.draws import Path
from ..exact.budget import DiagramBudget
from ..exact.counting_problem import Problem, Record, WeightTerm
from ..exact.lowering import UnrolledProgram, add_choice, add_evidence, bounded_domain
from ..exact.result_parts import SymbolicPart, parts_of
from .bit_encoding import blast, blastable
from .boundary_correction import BoundaryCorrection, tests_among
from .comparators import BinaryNumber, coupled_numbers, running_total
from .fixed_point import fresh_terms
from .grids import FEWEST_BITS, Grid

Grids = Mapping[Node, Grid]
Coined = Mapping[Node, Distribution]
"""The choices that are written as coins, and not as one variable with a value for each cell."""


class HybridProgram:
    """The parts of a program's discretisation that are the same for every number of bits."""

    def __init__(
        self, program: UnrolledProgram, budget: DiagramBudget, jacobians: list[Node]
    ) -> None:
        self.jacobians = [*map(program.plain, jacobians)]
        self.program = program
        self.budget = budget
        self.parts: dict[Path, SymbolicPart] = parts_of(program.graph, program.plain)
        self.result = SymbolicPart(
            Vector((program.graph.result, program.graph.predicts)), program.plain
        )
        written = [node for part in self.parts.values() for node in part.record]
        written += (program.plain(node) for factor in program.factors for node in _written(factor))
        self.tests = tests_among(written, (factor.log_weight for factor in program.factors))
        self.fresh = fresh_terms(written)

    def coined(self, grids: Grids, pieces: int | None) -> Coined:
        """The choices that coins suit: those that are only added up and compared, with others of
        the kind. Any other use needs a row for every cell in any case."""
        found: dict[Node, Distribution] = {}
        for factor in self.program.factors:
            choice = factor.statement
            if isinstance(choice, Choice) and (grid := grids.get(choice.entry)):
                distribution = blastable(choice, grid, by_pieces=pieces is not None)
                found |= {choice.entry: distribution} if distribution else {}
        # The range of a count may depend on a continuous choice, whose values are then needed.
        counts = (each for each in self.program.graph.choices if each.kind is int)
        ends = set(walk(end for each in counts for end in support(each.law)))
        found = {choice: each for choice, each in found.items() if choice not in ends}
        while found:
            trial = DiscretisedProgram(self, grids, FEWEST_BITS, found, pieces or 1)
            roots = [term.log for term in trial.problem.terms]
            unsuited = set(walk([*roots, *(node for each in trial.records for node in each)]))
            unsuited |= coupled_numbers(trial.compared, found)
            if unsuited.isdisjoint(found):
                break
            found = {choice: each for choice, each in found.items() if choice not in unsuited}
        return found


def _written(factor: ScoredFactor) -> list[Node]:
    """A statement's nodes, but for those that vary along a vector of weights."""
    return [node for node in walk(factor.nodes) if not node.axes]


class DiscretisedProgram:
    """A program at one number of bits. Each part of the result has one of the `records`: for a
    continuous part, its value and width.

    The evidence is raised to the power `heat`.
    """

    def __init__(
        self,
        hybrid: HybridProgram,
        grids: Grids,
        bits: int,
        coined: Coined | None = None,
        pieces: int = 1,
        heat: float = 1.0,
    ) -> None:
        self.hybrid = hybrid
        self.problem = Problem()
        self.cells = BoundaryCorrection(grids, bits, self.problem, hybrid.tests, hybrid.fresh)
        self.numbers: dict[Node, BinaryNumber] = {}
        self.compared: list[frozenset[Node]] = []
        self.made: dict[Node, Record] = {}
        """For each choice on a grid, whether it is made and its value."""
        self.widths: dict[Node, Node] = {}
        self.cells.expand = self._expanded
        for written in hybrid.program.factors:
            hybrid.budget.check_time()
            choice = written.statement
            if not isinstance(choice, Choice):
                factor = written.rewritten(self.cells.rewrite)
                add_evidence(self.problem, factor.with_weight(factor.log_weight * heat))
            elif coined and (distribution := coined.get(choice.entry)):
                factor = replace(written, guard=self.cells.rewrite(written.guard))
                grid = grids[choice.entry]
                number = blast(self.problem, factor, distribution, grid, bits, pieces)
                self.numbers[choice.entry] = number
            else:
                self._add(written.rewritten(self.cells.rewrite), choice, grids.get(choice.entry))
        digits = [digit for number in self.numbers.values() for digit in number.digits]
        for _, coin in sorted(digits, key=lambda digit: -digit[0]):
            self.problem.domains[coin] = self.problem.domains.pop(coin)
        self.continuous: set[Record] = set()
        self.records = [*map(self._record, hybrid.parts.values())]

    def densities(self) -> list[Node]:
        """Nodes that add up to the log density of the program as it was written."""
        rewrite = replacement({choice: number.value for choice, number in self.numbers.items()})
        logs = [
            select(factor.guard, factor.log_weight, 0.0) for factor in self.hybrid.program.factors
        ]
        return [*map(rewrite, logs + self.hybrid.jacobians)]

    def _expanded(self, difference: Node) -> tuple[Node, Node] | None:
        found = running_total(difference, self.numbers) if self.numbers else None
        if found:
            self.compared.append(self.cells.group(difference))
        return found

    def _add(self, factor: ScoredFactor, choice: Choice, grid: Grid | None) -> None:
        problem, budget, entry = self.problem, self.hybrid.budget, choice.entry
        if grid is None:
            add_choice(problem, factor, bounded_domain(choice, problem, budget, self.cells.rewrite))
            return
        budget.check_edges(grid.cells(self.cells.bits), choice.site.position)
        self.made[entry] = (factor.guard, entry)
        if grid.is_continuous:
            self.widths[entry] = grid.width(entry, self.cells.bits)
            factor = factor.with_weight(factor.log_weight + apply("log", self.widths[entry]))
        add_choice(problem, factor, grid.values(self.cells.bits))
        if entry in self.cells.split:
            # A bound cuts its cells, and the coins that say where come after it.
            problem.evidence.append(problem.priors.pop(entry))
            problem.priors[entry] = WeightTerm(constant(0.0), factor.order)

    def _record(self, part: SymbolicPart) -> Record:
        record = tuple(map(self.cells.rewrite, part.record))
        if not any(map(self.cells.changes, record)):
            return record
        if not part.is_number:
            raise Unsupported(
                "bitblast needs each continuous number in the result to have the same place in "
                "every run; give it one, or use smc"
            )
        self.continuous.add(record := (record[0], self.cells.width(record[0])))
        return record
