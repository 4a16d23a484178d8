"""The operations of `graph.ode_systems` in machine code."""

from __future__ import annotations

from ...stdlib.numeric import NAN
from ...stdlib.ode.solver import OdeProblem, advance, work_size
from ..graph.nodes import Read
from ..graph.ode_systems import OdeEntry, OdeSystem
from .arrays_and_types import FLOATS, Array, Callee, Floats
from .builder import Builder, LLVMModule
from .graph_expressions import Expressions
from .loop_ir import Workspace
from .python_subset import call
from .registers import Value


def solved_entry(code: Builder, table: OdeEntry, entry: Value, *given: Value) -> Value:
    """One entry of a solution. Each lane keeps its latest solution on the stack."""
    system, solver = table.system, _solver(code.module, table)
    result, *given_by_lane = code.alike(entry, *given)
    for lane in range(result.width):
        kept = code.lasting((table, lane), 1 + len(given) + system.size * table.columns + 1)
        operands = [each.lane(lane) for each in given_by_lane]
        stale = kept[0].equals(0.0)
        for at, operand in enumerate(operands, 1):
            stale |= kept[at].bits().differs(operand.bits())
        with code.when(stale):
            for at, operand in enumerate([code.constant(1.0), *operands]):
                kept[at] = operand
            code.invoke(solver, kept.view(1))
        result = result.with_lane(lane, kept[result.lane(lane).to(int) + (1 + len(given))])
    return result


def _solver(module: LLVMModule, table: OdeEntry) -> Callee:
    """A function of the operands, which writes the table and the new step size after them."""
    if (table,) not in module.translated:
        system = table.system
        slopes, horizon = _slopes(module, table), _horizon(module, system)
        width = system.size * table.columns
        code = module.function(f"solve.{len(module.functions)}", (FLOATS,), linkage="internal")
        (kept,) = code.parameters
        size, tolerance = system.size, system.tolerance
        problem = OdeProblem(slopes, kept.view(3 + size), size, width, tolerance, horizon)  # type: ignore[arg-type]
        out = kept.view(3 + size + len(system.parameters))
        call(code, _solve, problem, kept, out, code.scratch(FLOATS, work_size(size, width)))
        module.translated[(table,)] = code.callee
    return module.translated[(table,)]


def _solve(problem: OdeProblem, given: Floats, out: Floats, work: Floats) -> None:
    state, columns = out[: problem.width], problem.width // problem.size
    state[:] = 0.0
    for row in range(problem.size):
        state[row * columns] = given[3 + row]
        if columns > 1:
            state[row * columns + 1 + row] = 1.0
    step = advance(problem, state, given[0], given[1], given[2], work)
    out[problem.width] = step
    if step != step:
        state[:] = NAN


def _expressions(
    code: Builder, system: OdeSystem, time: Value, rows: list[Array], parameters: Array
) -> Expressions:
    clock = code.scratch(FLOATS, 1)
    clock[0] = time
    places = [clock, *rows, *map(parameters.view, range(len(system.parameters)))]
    cells = zip(system.inputs, places, strict=True)
    arrays = {node.store: place for node, place in cells if type(node) is Read}
    return Expressions(code, Workspace(), parameters, arrays=arrays, width=1)


def _horizon(module: LLVMModule, system: OdeSystem) -> Callee:
    name = f"horizon.{len(module.functions)}"
    code = module.function(name, (float, FLOATS, FLOATS), linkage="internal")
    time, parameters, out = code.parameters
    unread = [out] * system.size
    out[0] = _expressions(code, system, time, unread, parameters).value(system.horizon)
    return code.callee


def _slopes(module: LLVMModule, table: OdeEntry) -> Callee:
    """The derivative of the table: the system's own slopes, and the sensitivity equations."""
    system, columns = table.system, table.columns
    name = f"slopes.{len(module.functions)}"
    code = module.function(name, (float, FLOATS, FLOATS, FLOATS), linkage="internal")
    code.flags = " contract"
    time, state, parameters, out = code.parameters
    rows = [state.view(row * columns) for row in range(system.size)]
    value = _expressions(code, system, time, rows, parameters).value
    for row, slope in enumerate(system.slopes):
        target = out.view(row * columns)
        if columns > 1:
            shares = system.jacobian[row]
            pairs = zip(system.state, rows, strict=True)
            terms = [(value(shares[each]), source) for each, source in pairs if each in shares]
            with code.loop(1, columns) as at:
                target[at] = sum((share * source[at] for share, source in terms), 0.0)
            for column, each in zip(
                range(1 + system.size, columns), system.parameters, strict=False
            ):
                if each in shares:
                    target[column] += value(shares[each])
        target[0] = value(slope)
    return code.callee
