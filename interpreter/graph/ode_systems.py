"""A system of differential equations as an operation, which solves it from one time to the next.

The operands are an entry's number, two times, a step size, the state and the parameters. Entries
below the system's size are the new state, and the next is the new step size. A second operation
gives the entries of the table of sensitivities. Each engine keeps its latest solution, so that
reading all the entries costs one solve.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import count

from ...stdlib.numeric import NAN
from ...stdlib.ode.library import as_numbers, interpreted
from ...stdlib.ode.solver import Numbers, advance
from ...stdlib.registry import OPERATIONS, Operation
from .derivatives import Adjoint, Overflows, backpropagate
from .nodes import Apply, Constant, Node, Read, Recurrence, apply, constant, read, real
from .ode_switches import time_to_switch
from .rewrite import replacement, walk

Evaluator = Callable[[Sequence[float], Numbers], None]
_numbers = count()


@cache
def placeholder(role: str, place: int = 0) -> Node:
    """What stands for the "time", or for an entry of the "state" or of the "parameters"."""
    return read(Recurrence(float, (), role))


def on_numbers(roots: Sequence[Node], inputs: Sequence[Node]) -> Evaluator:
    """Writes the values of some nodes, by Python, since NumPy is far slower on single numbers."""
    nodes = walk(roots, lambda node: node not in inputs)

    def evaluate(given: Sequence[float], out: Numbers) -> None:
        values = dict(zip(inputs, given, strict=True))
        for node in nodes:
            operands = [values[each] for each in node.operands]
            if type(node) is Apply:
                values[node] = OPERATIONS[node.op].scalar(*operands)
            else:
                known = node if type(node) is not Read else read(node.store, *operands)
                assert type(known) is Constant
                values[node] = known.value
        for at, root in enumerate(roots):
            out[at] = values[root]

    return evaluate


class OdeSystem:
    """`slopes` read only placeholders and data. The first `varying` parameters have derivatives."""

    def __init__(
        self, slopes: tuple[Node, ...], parameters: int, varying: int, tolerance: float
    ) -> None:
        self.slopes, self.size, self.tolerance = slopes, len(slopes), tolerance
        self.state = [placeholder("state", at) for at in range(self.size)]
        self.parameters = [placeholder("parameters", at) for at in range(parameters)]
        self.inputs = [placeholder("time"), *self.state, *self.parameters]
        self.columns = 1 + self.size + varying
        """A row of the table has a value, and its derivatives by the state and the parameters."""
        self.name = f"solve-ode-{next(_numbers)}"
        self._table = f"{self.name}-sensitivities"
        self.solution = lru_cache(maxsize=8192)(self._solve)
        work = max(400, 40 * self.size * self.size)  # The table grows as the square of the size.
        OPERATIONS[self.name] = Operation(
            self.name, OdeEntry(self, 1), work=work, adjoints=self._adjoints
        )
        OPERATIONS[self._table] = Operation(self._table, OdeEntry(self, self.columns))

    @cached_property
    def jacobian(self) -> list[dict[Node, Node]]:
        """Each slope's derivatives, by the placeholders that it reads."""
        seeds = ([(slope, Adjoint(constant(1.0)))] for slope in self.slopes)
        return [
            {leaf: share.masked for leaf, share in backpropagate(seed, Overflows())}
            for seed in seeds
        ]

    def _adjoints(self, adjoint: Node, node: Apply) -> list[Node]:
        entry, *given = node.operands
        start, end, _, *inputs = given
        rows, shares = range(self.size), [real(0)] * len(node.operands)
        row = apply("min", entry, self.size - 1)
        table = [
            apply(self._table, row * self.columns + column, *given)
            for column in range(1, self.columns)
        ]
        shares[4 : 4 + len(table)] = table
        if not start.fixed:
            before = self._slopes_at(start, inputs)
            shares[1] = -sum((table[at] * before[at] for at in rows), constant(0.0))
        if not end.fixed:
            solved = [apply(self.name, at, *given) for at in rows]
            after = self._slopes_at(end, [*solved, *inputs[self.size :]])
            shares[2] = sum((after[at] * row.equals(at) for at in rows), constant(0.0))
        if entry is constant(float(self.size)):
            return [real(0)] * len(shares)
        return [share if share is real(0) else adjoint * share for share in shares]

    def _slopes_at(self, time: Node, inputs: Sequence[Node]) -> list[Node]:
        return [
            *map(replacement(dict(zip(self.inputs, [time, *inputs], strict=True))), self.slopes)
        ]

    @cached_property
    def horizon(self) -> Node:
        return time_to_switch(self.slopes, self.inputs[0], self.state)

    @cached_property
    def _in_python(self) -> tuple[Evaluator, Evaluator]:
        outside = [self.inputs[0], *self.parameters]
        return on_numbers(self.slopes, self.inputs), on_numbers([self.horizon], outside)

    def _solve(self, start: float, end: float, step: float, *inputs: float) -> list[float]:
        (slopes, horizon), parameters = self._in_python, inputs[self.size :]
        problem, work = interpreted(
            lambda time, state, _, out: slopes([time, *state, *parameters], out),
            lambda time, _, out: horizon([time, *parameters], out),
            self.size,
            self.tolerance,
        )
        state = as_numbers(inputs[: self.size])
        step = advance(problem, state, start, end, step, work)
        return [*state, step] if step == step else [NAN] * (self.size + 1)


system_of = cache(OdeSystem)
"""Staging may meet one `solve-ode` several times, and must get the same nodes each time."""


@dataclass(frozen=True)
class OdeEntry:
    """The scalar meaning of a system's operation, whose table has so many columns."""

    system: OdeSystem
    columns: int

    def __call__(self, entry: float, *given: float) -> float:
        row, column = divmod(int(entry), self.columns)
        operands, solution = [*map(float, given)], self.system.solution
        if not column:
            return solution(*operands)[row]
        # Only machine code solves the sensitivity equations, so here they are differences.
        before, x, after = operands[: column + 2], operands[column + 2], operands[column + 3 :]
        step = 1e-5 * (abs(x) or 1.0)
        high, low = (solution(*before, x + move, *after)[row] for move in (step, -step))
        return (high - low) / (2 * step)
