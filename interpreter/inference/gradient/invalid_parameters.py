"""Finding a parameter that is invalid by the model's own logic.

A trajectory treats an invalid parameter as a wall, and cannot tell it from a number that has merely
overflowed. So runs are drawn from the prior, where the other samplers meet such faults too.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from ....stdlib.errors import LambethError, Unsupported
from ....stdlib.numeric import INF
from ...graph.densities import outer_bounds
from ...graph.evaluation import Contents, computer, grid
from ...graph.factors import AnyFactor, Factors, of_kind, scored, variables
from ...graph.faults import assignment, explain
from ...graph.matrix_loops import MatrixResult
from ...graph.nodes import TRUE, Apply, Axis, Constant, Data, Node, Read, Sum, constant, read
from ...graph.rewrite import conjuncts, random_nodes, stores_read
from ...graph.statements import ArrayLaw, Check, Choice, Covariance, ScalarLaw, Weighting
from ...llvm import FLOATS, SOURCE, LLVMModule, NativeSource
from ...llvm.graph_emitter import GraphEmitter
from ...llvm.loop_ir import Buffer, Step, Workspace, Write, with_matrix_steps
from ..compiled_graph.lowering import lower_factors, simulation_steps
from .log_joint import LogJoint
from .loop_fusion import live_steps

_RUNS = 1000
_MOST_EXPLAINED = 12
_ROUNDING = 1e-9
"""A parameter this near to 0 or 1, or to another, may be invalid by rounding alone."""


def doubted_checks(joint: LogJoint) -> dict[Check, tuple[Axis, ...]]:
    """The checks that a continuous choice might fail, each with the axes of its plates."""
    # A large covariance often fails to be positive definite by rounding.
    factors = {
        store
        for each in scored(joint.factors)
        if not isinstance(each.statement, Weighting) and isinstance(each.statement.law, ArrayLaw)
        for part in each.statement.law.parameters
        if isinstance(part, Covariance)
        for store in stores_read([part.lower.element])
        if not isinstance(store, Choice)
    } | {each for each in variables(joint.factors) if isinstance(each, MatrixResult)}
    return {
        each: axes
        for each, axes in (
            (factor.statement, factor.axes) for factor in of_kind(joint.factors, Check)
        )
        if joint.jumps.moves(each.fails)
        and factors.isdisjoint(stores_read([each.holds]))
        and not all(map(_is_assured, [*conjuncts(joint.tested(each)), *_domains([each.holds])]))
    }


def _domains(roots: Iterable[Node]) -> list[Node]:
    """Tests that the roots and logs below some nodes are of numbers that are not negative."""
    return [
        node.operands[0] >= 0.0
        for node in random_nodes(roots)
        if type(node) is Apply and (node.op in ("sqrt", "log") or _is_root(node))
    ]


def _is_root(node: Apply) -> bool:
    exponent = node.operands[-1]
    return node.op == "power" and not (type(exponent) is Constant and exponent.value % 1 == 0)


def _is_assured(test: Node) -> bool:
    """Whether a test holds, but for a number that is exactly 0, as a sum of squares may be."""
    if type(test) is not Apply or test.op not in ("lt", "le"):
        return test is TRUE
    low, number = test.operands
    if low is not constant(0.0):
        return False
    unsigned: set[Node] = set()
    for node in random_nodes([number]):
        if _is_unsigned(
            node, [each in unsigned or _is_known_unsigned(each) for each in node.operands]
        ):
            unsigned.add(node)
    return number in unsigned or _is_known_unsigned(number)


def _is_known_unsigned(node: Node) -> bool:
    if type(node) is Read and isinstance(node.store, Data):
        return bool(node.store.array.min() >= 0)
    return bool(node.value >= 0) if type(node) is Constant else node.low >= 0


def _is_unsigned(node: Node, operands: list[bool]) -> bool:
    if type(node) is Read:
        if isinstance(node.store, Choice):
            return not node.store.event and outer_bounds(node.store.law)[0] >= 0
        return _is_known_unsigned(node)
    if type(node) is not Apply:
        return type(node) is Sum and operands[0]
    match node.op:
        case "exp" | "abs":
            return True
        case "add" | "mul" | "div" | "sqrt" | "min" | "float":
            return all(operands) or (node.op == "mul" and len(set(node.operands)) == 1)
        case "select" | "pick":
            return all(operands[1:])
    return node.op == "power" and operands[0]


def refuse_invalid_parameters(
    factors: Factors, doubted: dict[Check, tuple[Axis, ...]], start: Contents
) -> None:
    """Raise the error that a run from the prior meets at one of some checks, if any does.

    A choice that cannot be drawn keeps its value from `start`.
    """
    failed = Buffer(bool)

    def lower(factor: AnyFactor) -> Sequence[Step]:
        if isinstance(each := factor.statement, Check) and each in doubted:
            return [Write(failed, (), read(failed) | each.fails)]
        if (
            isinstance(each, Choice)
            and isinstance(each.law, ScalarLaw)
            and not each.law.family.proper
        ):
            return ()
        with suppress(Unsupported):
            return simulation_steps(factor)
        return ()

    choices = [each.statement for each in of_kind(factors, Choice)]
    wanted = [read(failed), *(each.entry for each in choices)]
    steps = live_steps(with_matrix_steps(lower_factors(factors, lower)), wanted)
    module, own = LLVMModule(), Workspace(choices)
    code = module.function("fails", (FLOATS, SOURCE), bool)
    emitter = GraphEmitter(code, own, code.parameters[0], source=code.parameters[1])
    emitter.run([Write(failed, (), ~TRUE), *steps])
    code.returns(emitter.value(read(failed)))
    fails, source, run = module.compile()["fails"], NativeSource(0), own.allocate()
    for choice in choices:
        own.view(run, choice)[...] = start[choice]
    failures = (own.contents(run) for _ in range(_RUNS) if fails(run, source))
    for _, contents in zip(range(_MOST_EXPLAINED), failures, strict=False):
        try:
            explain(factors, assignment(contents))
        except LambethError as error:
            here = [each for each in doubted if each.position == error.position]
            if any(_fails_plainly(each, doubted[each], contents) for each in here):
                raise


def _fails_plainly(check: Check, axes: tuple[Axis, ...], contents: Contents) -> bool:
    """Whether a check fails in some pass where neither overflow nor rounding is to blame."""
    value = computer(grid(axes), contents)
    plain = value(check.fails)
    negative_root = np.False_
    for test in _domains(check.shown):
        if test.operands and test.axes <= {*axes}:
            negative_root = negative_root | (value(test.operands[-1]) < -_ROUNDING)
    with np.errstate(all="ignore"):
        for node in (each for each in check.shown if each.kind is float and not each.fixed):
            number = value(node)
            ends = [0.0, 1.0, *(value(each) for each in check.shown if each is not node)]
            for end in ends:
                plain = plain & ~(abs(number - end) <= _ROUNDING * (1.0 + abs(end)))
            plain = plain & ((abs(number) < INF) | (np.isnan(number) & negative_root))
    return bool(np.any(plain))
