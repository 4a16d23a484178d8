"""Where a query's random numbers go: its graph, and the calls that staging made on them.

The graph says which choices a number comes from. It does not say which form made a node, and it
may have simplified an index or a test away, so the calls are watched too.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from ...stdlib.core import numbers
from ...stdlib.distributions.integers import Poisson
from ...stdlib.errors import Position, Unsupported
from ...stdlib.registry import primitive_of
from ...stdlib.values import Map, Set, Table, Value, Vector
from ..graph.nodes import Apply, Constant, Node, Read, Recurrence, Store, constant
from ..graph.rewrite import walk
from ..graph.statements import Choice, DiscreteLaw, ScalarLaw, nodes_in
from ..graph.symbolic_values import GuardedUnion, Quotient, SymbolicSequence, Unknown, is_known
from ..runtime.functions import Query
from ..staging import stage
from ..staging.branch_merging import as_real
from ..staging.plate_search import Environment
from ..staging.stager import Stager
from ..syntax import core_tree


class RandomCall(NamedTuple):
    """A call of a primitive or a collection, with some argument that is not known."""

    position: Position
    callee: Value
    arguments: Sequence[Value]
    result: Value


def number_in(value: Value) -> Node | None:
    """A number as a float node. A boolean is none."""
    if type(value) is GuardedUnion:
        is_number = all(number_in(each) is not None for each in value.options)
        return as_real(value) if is_number else None
    is_boolean = type(value) is bool or (type(value) is Unknown and value.node.kind is bool)
    return None if is_boolean else as_real(value)


def random_numbers(values: Iterable[Value]) -> list[Node]:
    staged = (each for each in values if type(each) in (Unknown, Quotient, GuardedUnion))
    return [node for node in map(number_in, staged) if node is not None]


def spacing(nodes: Iterable[Node]) -> Fraction | None:
    """The greatest step of which some numbers are always multiples, if there is one."""
    roots = list(nodes)
    steps: dict[Node, Fraction | None] = {}
    for node in walk(roots):
        op, parts = (
            node.op if type(node) is Apply else None,
            [steps[each] for each in node.operands],
        )
        step = Fraction(1) if node.kind is not float else None
        if type(node) is Constant and math.isfinite(node.value):
            step = abs(Fraction(node.value).limit_denominator(10**6))
        elif op in ("add", "sub", "neg", "abs", "min", "max", "float", "select"):
            step = _common(parts[op == "select" :])
        elif op in ("mul", "div") and parts[0] and parts[1]:
            divides = type(node.operands[1]) is Constant
            step = parts[0] * parts[1] if op == "mul" else parts[0] / parts[1] if divides else None
        steps[node] = step
    return _common([steps[each] for each in roots])


def _common(steps: Sequence[Fraction | None]) -> Fraction | None:
    known = [each for each in steps if each is not None]
    top = math.gcd(*(each.numerator for each in known))
    bottom = math.lcm(*(each.denominator for each in known))
    return Fraction(top, bottom) if len(known) == len(steps) else None


class Dataflow:
    """`atoms` are the places that may sample a point mass."""

    def __init__(self, query: Query, argument: Value, atoms: Collection[Position]) -> None:
        self.atoms = atoms
        self.calls: list[RandomCall] = []
        self.not_numbers: set[Position] = set()
        """Those of the atoms that gave something other than a number."""
        try:
            self.graph = stage(query, argument, patient=True, using=partial(_Watcher, self))
        except Unsupported as error:
            raise Unsupported(
                f"continualize needs a graph, but {error.message}", error.position
            ) from None

    def sources(self, nodes: Iterable[Node], *, far: bool = False) -> set[Position]:
        """The places that sample what some numbers are made of.

        A test passes nothing on, since it will be corrected itself. With `far`, a continuous choice
        passes on what its parameters are made of.
        """
        found: set[Position] = set()
        seen: set[Store] = set()
        pending = list(nodes)
        while pending:
            reached = walk(pending, lambda node: not node.fixed and node.kind is not bool)
            stores = {node.store for node in reached if type(node) is Read} - seen
            seen |= stores
            pending = []
            for store in stores:
                if isinstance(store, Recurrence) and hasattr(store, "step"):
                    pending.append(store.step)
                elif isinstance(store, Choice) and not isinstance(store.law, DiscreteLaw):
                    found.add(store.site.position)
                    pending += nodes_in(store.law) if far and store.kind is float else ()
        return found


class _Watcher(Stager):
    def __init__(
        self, flow: Dataflow, position: Position, steps: int, patience: int, memory: Table
    ) -> None:
        super().__init__(position, steps, patience, memory)
        self.flow = flow

    def call_leaf(self, callee: Value, arguments: Sequence[Value]) -> Value:
        position, result = self.position, super().call_leaf(callee, arguments)
        looks_up = isinstance(callee, Vector | Map | Set | SymbolicSequence | GuardedUnion)
        if (looks_up or primitive_of(callee)) and not all(map(is_known, arguments)):
            self.flow.calls.append(RandomCall(position, callee, tuple(arguments), result))
        return result

    def rarer(self, node: core_tree.Expression, environment: Environment) -> Value:
        value = super().rarer(node, environment)
        if not isinstance(node, core_tree.Sample) or node.site.position not in self.flow.atoms:
            return value
        if number_in(value) is None:
            self.flow.not_numbers.add(node.site.position)
            return value
        # A point mass would be staged as a constant. Adding a choice that is always 0 marks it.
        mark = Choice(
            node.site, self.path.guard, ScalarLaw(Poisson, (constant(0.0),)), int, self.plates
        )
        mark.low = mark.high = 0
        self.body.append(mark)
        return self.call(numbers.add, (value, Unknown(mark.entry)))
