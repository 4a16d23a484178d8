"""A graph's log density as a sum of terms, in free numbers in place of its continuous choices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from copy import copy
from math import exp, log, prod, tanh
from typing import NamedTuple

from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF, LOG_SQRT_2PI
from ...graph.bijectors import constrain, unconstrained_shape
from ...graph.densities import log_density
from ...graph.discontinuities import Discontinuities
from ...graph.factors import (
    AnyFactor,
    Factors,
    by_plate,
    flatten,
    of_kind,
)
from ...graph.matrix_loops import MatrixResult
from ...graph.nodes import (
    NEVER,
    TRUE,
    Apply,
    Axis,
    Constant,
    Index,
    Node,
    Read,
    Recurrence,
    Store,
    Sum,
    apply,
    constant,
    index,
    operands_of,
    read,
    real,
    select,
)
from ...graph.rewrite import NodeArray, rewriter, stores_read, substitution
from ...graph.statements import (
    Check,
    Choice,
    DiracLaw,
    Graph,
    Observation,
    Quantity,
    ScalarLaw,
    Statement,
    Weighting,
)
from ...llvm.loop_ir import Buffer, Step, When, Write, nested, rewritten_steps, with_matrix_steps
from ..compiled_graph.lowering import lower_factors
from .large_gaussian_density import normal_density, unneeded_cholesky
from .stable_logistic import simplified
from .standardised_choices import Standardised, copy_anchors, hierarchical_choices, standardise

_DEEPEST_SPLIT = 8


class JointTerm(NamedTuple):
    """A node to add up over some axes. It is `rough` if it may jump."""

    axes: tuple[Axis, ...]
    node: Node
    rough: bool = False


class LogJoint:
    """Run `definitions`, then add up `terms`. Those include `jacobians` unless told not to.

    A choice that is not made keeps its free numbers, under a proper density that nothing else
    depends on. A failed check has no weight.
    """

    def __init__(self, graph: Graph, *, jacobian: bool = True, standardises: bool = False) -> None:
        self.factors = flatten(graph.body)
        self.jumps = Discontinuities(self.factors)
        self.free: dict[Choice, Buffer] = {}
        self.discrete = [each for each in graph.choices if each.kind is not float]
        self.terms: list[JointTerm] = []
        self.jacobians: list[JointTerm] = []
        self.rewrite = rewriter(self._rule, lambda node: not node.fixed)
        """Puts a node of the graph in terms of the free numbers."""
        self._rough = set(self.jumps.statements)
        self._with_jacobian = jacobian
        self._in_line: dict[Choice, Node] = {}
        self.hoisted: dict[Store, Recurrence] = {}
        """For a recurrence that is the same in every pass of a plate, the one that replaces it."""
        self._spared = {factor for each in graph.body if (factor := unneeded_cholesky(each))}
        self._hierarchical = set(
            hierarchical_choices(self.factors, self.jumps) if standardises else ()
        )
        self.standardised: list[Standardised] = []
        self.stretches: list[JointTerm] = []
        self.inverse: list[Step] = []
        """Writes the free numbers of the standardised choices, from their values."""
        self._cells = {each: _free_cell(each) for each in graph.choices if each.kind is float}
        plain = (cell for each, cell in self._cells.items() if each not in self._hierarchical)
        self.anchors, self.definitions = copy_anchors(plain if self._hierarchical else ())
        for plate, group in by_plate(self.factors):
            if plate and not plate.sequential:
                self.definitions += self._hoist_invariants(plate.axis, group)
            self.definitions += lower_factors(group, self._lower)
        self.definitions = with_matrix_steps(self.definitions, self.rewrite)

    def _rule(self, node: Node) -> Node:
        if type(node) is Read and node.store in self.hoisted:
            return read(self.hoisted[node.store], *node.operands[1:])
        if type(node) is not Read or not isinstance(choice := node.store, Choice):
            return simplified(node)
        value = self._in_line.get(choice)
        # A gather reads the stored value, which is then worked out once for each entry.
        gathers = any(type(each) not in (Index, Constant) for each in node.operands)
        if value is None or (gathers and type(value) is not Read):
            return node
        axes = (*choice.plates, *choice.event)
        return substitution(dict(zip(axes, node.operands, strict=True)))(value)

    def _lower(self, factor: AnyFactor) -> list[Step]:
        """Add a factor's terms, and give the steps that define its variable."""
        each, axes = factor.statement, factor.axes
        if isinstance(each, Recurrence):
            return (
                [] if each in self.hoisted else [Write(each, each.places, self.rewrite(each.step))]
            )
        if isinstance(each, Observation):
            return self._observe(factor, each)
        if isinstance(each, Check):
            self._add(axes, select(each.guard & ~self.tested(each), NEVER, 0.0))
        elif isinstance(each, Weighting):
            self._add(axes, select(each.guard, factor.log_weight, 0.0), each)
        elif each.kind is float:
            return self._continuous(each, any(plate.sequential for plate in factor.plates))
        else:
            idle = factor.log_weight if _is_settled(each) else _idle_discrete(each)
            self._add(axes, select(each.guard, factor.log_weight, idle), each)
        return []

    def _hoist_invariants(self, axis: Axis, inside: Factors) -> list[Step]:
        """Work out once, before a plate, the inner recurrences that are the same in every pass, as
        when each row of the data makes an `mvn` of one covariance."""
        steps: list[Step] = []
        sizes = Counter(plate for each in inside for plate in each.plates[1:])
        for factor in of_kind(inside, Recurrence):
            if sizes[factor.plates[-1]] == 1:
                state = factor.statement
                self.hoisted[state] = shared = copy(state)
                shared.axes, shared.shape = state.axes[1:], state.shape[1:]
                if isinstance(shared, MatrixResult):
                    shared.depth -= 1
                    shared.operands = tuple(self.hoisted.get(x, x) for x in shared.operands)
                step = rewriter(self._rule, lambda node: not node.fixed)(state.step)
                if axis in step.axes:
                    del self.hoisted[state]
                else:
                    steps += nested(shared.axes, [Write(shared, shared.places, step)])
        return steps

    def _add(self, axes: tuple[Axis, ...], node: Node, statement: Statement | None = None) -> None:
        self.terms += split(JointTerm(axes, self.rewrite(node), statement in self._rough))

    def tested(self, check: Check) -> Node:
        """What is left of a check in the density."""
        return self.rewrite(rewriter(self._unchecked)(check.holds))

    def _unchecked(self, node: Node) -> Node:
        """What spoils a density needs no check: overflow, or a matrix that has no factor."""
        if type(node) is Read and node.store in self._spared:
            return constant(1.0)
        sides = operands_of("lt", node) or operands_of("le", node)
        unbounded = sides and (sides[0] is NEVER or sides[1] is constant(INF))
        return TRUE if unbounded and not node.fixed else node

    def _density(
        self, statement: Choice | Observation, value: Quantity, axes: tuple[Axis, ...]
    ) -> tuple[list[Step], Node]:
        law = statement.law
        if axes or unneeded_cholesky(statement) is None:
            return [], log_density(law, value)
        assert isinstance(value, NodeArray)
        steps, density = normal_density(statement, value)
        return rewritten_steps(steps, self.rewrite), density

    def _observe(self, factor: AnyFactor, observation: Observation) -> list[Step]:
        law, value, axes = observation.law, observation.value, factor.axes
        exact = isinstance(law, DiracLaw) and any(
            node.kind is float and self.jumps.moves(node) for node in factor.nodes
        )
        if exact or not factor.hits.fixed:
            message = "gradients cannot weigh a point mass against a density; smc and lmh can"
            raise Unsupported(message, observation.site.position)
        steps, density = self._density(observation, value, axes)
        self._add(axes, select(observation.guard, density, 0.0), observation)
        return steps

    def _continuous(self, choice: Choice, sequential: bool) -> list[Step]:
        law, places, cell = choice.law, choice.places, self._cells[choice]
        if prod(cell.shape):
            self.free[choice] = cell
        if choice in self._hierarchical:
            return self._standardise(choice, cell)
        value, jacobian = constrain(law, lambda *at: read(cell, *places, *at))
        entry = value.at(*map(index, choice.event)) if isinstance(value, NodeArray) else value
        if not sequential or _reads_only(entry, cell):
            self._in_line[choice] = self.rewrite(entry)
        self.jacobians.append(
            JointTerm(choice.plates, self.rewrite(select(choice.guard, jacobian, 0)))
        )
        steps, density = self._density(choice, value, choice.plates)
        if self._with_jacobian:
            density += jacobian
        self._add_prior(choice, cell, density)
        indices = (*places, *map(index, choice.event))
        return [*nested(choice.event, [Write(choice, indices, self.rewrite(entry))]), *steps]

    def _standardise(self, choice: Choice, cell: Buffer) -> list[Step]:
        self.standardised.append(made := standardise(choice, cell, self.anchors))
        self._add_prior(choice, cell, made.density)
        for terms, node in (self.jacobians, made.jacobian), (self.stretches, made.stretch):
            terms.append(JointTerm(choice.plates, self.rewrite(select(choice.guard, node, 0))))
        inverse = made.inverse if choice.guard is TRUE else [When(choice.guard, made.inverse)]
        self.inverse += nested(choice.plates, rewritten_steps(inverse, self.rewrite))
        steps = rewritten_steps(made.steps, self.rewrite)
        if made.located is not choice:
            self._in_line[choice] = made.value
            steps.append(Write(choice, choice.places, made.value))
        return steps

    def _add_prior(self, choice: Choice, cell: Buffer, density: Node) -> None:
        if choice.guard is not TRUE and not _is_settled(choice):
            own = tuple(map(Axis, cell.shape[len(choice.plates) :]))
            free = read(cell, *choice.places, *map(index, own))
            idle = NodeArray(-0.5 * free * free - LOG_SQRT_2PI, own).total()
            density = select(choice.guard, density, idle)
        self._add(choice.plates, density, choice)


def _free_cell(choice: Choice) -> Buffer:
    shape = *choice.shape[: len(choice.places)], *unconstrained_shape(choice.law)
    return Buffer(float, shape, choice.name)


def _reads_only(node: Node, cell: Buffer) -> bool:
    return stores_read([node]) == [cell]


def _is_settled(choice: Choice) -> bool:
    """Whether its own law serves as well where it is not made."""
    law = choice.law
    if not isinstance(law, ScalarLaw) or not law.family.proper:
        return False
    known = [each.value for each in law.parameters if type(each) is Constant]
    return len(known) == len(law.parameters) and law.family.valid(*known)


def _idle_discrete(choice: Choice) -> Node:
    """Uniform if it can be, and else geometric, from an end or both ways from zero."""
    if choice.count < INF:
        return constant(-log(choice.count))
    ends = [int(end) for end in (choice.low, choice.high) if abs(end) < INF]
    return -apply("abs", real(choice.entry - sum(ends))) + log(1 - exp(-1) if ends else tanh(0.5))


def split(term: JointTerm, factor: float = 1.0, depth: int = 0) -> Iterator[JointTerm]:
    """A term's parts, each over just the axes that it varies with."""
    axes, node, rough = term
    parts: list[tuple[Node, float]] = []
    if type(node) is Sum and not axes and node.operands[1] is constant(node.axis.size):
        axes, parts = (node.axis,), [(node.operands[0], 1.0)]
    elif type(node) is Apply and depth < _DEEPEST_SPLIT and not node.fixed:
        first, last = node.operands[0], node.operands[-1]
        if node.op in ("add", "sub"):
            parts = [(first, 1.0), (last, 1.0 if node.op == "add" else -1.0)]
        elif node.op == "select" and NEVER in node.operands:
            outside, inside = (~first, node.operands[1]) if last is NEVER else (first, last)
            if type(inside) is not Constant:
                parts = [(select(outside, NEVER, 0.0), 1.0), (inside, 1.0)]
    for part, sign in parts:
        yield from split(JointTerm(axes, part, rough), factor * sign, depth + 1)
    if not parts and node is not constant(0.0):
        factor *= prod(axis.size for axis in axes if axis not in node.axes)
        varying = tuple(axis for axis in axes if axis in node.axes)
        yield JointTerm(varying, -node if factor == -1 else factor * node, rough)
