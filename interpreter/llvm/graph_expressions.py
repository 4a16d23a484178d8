"""Graph nodes, and reads and writes of stores, as machine code, in vector lanes or not.

Each node is worked out once until something that it reads changes. In a vector loop, reads become
loads or gathers. A `Sum` is a loop of its own. Every index that is not known to be in range is
clamped, so no graph can touch memory outside its stores.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial, reduce
from math import prod

import numpy as np

from ...stdlib import numeric
from ...stdlib.registry import OPERATIONS
from ..graph.from_python import expansion
from ..graph.nodes import (
    Apply,
    Axis,
    Constant,
    Data,
    Index,
    Input,
    Node,
    Read,
    Store,
    Sum,
    constant,
    index,
    operands_of,
)
from ..graph.rewrite import stores_read, substitution, walk
from .arrays_and_types import FLOATS, INTS, Array, Variable
from .builder import Builder
from .loop_ir import Workspace
from .machine_code import LANES
from .maths import greatest, least, machine_code_of
from .python_subset import call
from .registers import Value

FEWEST_LANES = 4
"""A shorter loop is not worth a vector."""
UNROLLED = 16
"""Inside a vector loop, one this short is written out."""
SELECTED = 4
"""Picking among so few entries beats a gather."""


def pick(place: Value, *options: Value) -> Value:
    chosen = options[0]
    for at, option in enumerate(options[1:], 1):
        chosen = place.code.select(place >= at, option, chosen)
    return chosen


_INSTRUCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv,
    "neg": operator.neg, "floordiv": operator.floordiv, "mod": operator.mod,
    "lt": operator.lt, "seam": operator.lt, "le": operator.le, "eq": Value.equals,
    "and": operator.and_, "or": operator.or_, "not": operator.invert,
    "min": lambda left, right: left.code.select((left < right) | left.differs(left), left, right),
    "max": lambda left, right: left.code.select((left > right) | left.differs(left), left, right),
    "select": lambda test, then, otherwise: test.code.select(test, then, otherwise),
    "pick": pick, "int": lambda number: number.to(int),
}  # fmt: skip


def _is_rare(test: Apply, rare: set[Node]) -> bool:
    if test.op == "seam":
        return test.operands[0] is constant(numeric.LARGE)
    if test.op == "and":
        return not rare.isdisjoint(test.operands)
    return test.op == "or" and rare.issuperset(test.operands)


@dataclass
class Lanes:
    """The vector loop being written. Lane 0 is at `first`, and `mask` is None if all are in use."""

    axis: Axis
    first: Value
    mask: Value | None
    totals: dict[tuple[Store, tuple[Node, ...]], Variable] = field(default_factory=dict)
    wide_totals: dict[Store, Array] = field(default_factory=dict)


class Expressions:
    """Stores lie in `memory` as `workspace` says, except those given `arrays` of their own.

    `places` holds the counters' values: set one to leave an axis free. `Draw` needs a `source`.
    """

    def __init__(
        self,
        code: Builder,
        workspace: Workspace,
        memory: Array,
        *,
        arrays: Mapping[Store, Array] | None = None,
        source: Array | None = None,
        width: int | None = None,
    ) -> None:
        self.code = code
        self.workspace = workspace
        self.memory = memory
        self.arrays = dict(arrays or {})
        self.source = source
        self.width = width or LANES
        self.places: dict[Axis, Value] = {}
        self.draws_at_once = 1
        self._lanes: Lanes | None = None
        self._values: dict[Node, Value] = {}
        self._made: list[Node] = []
        self._rare: set[Node] = set()
        """Tests that seldom hold."""
        self._users: defaultdict[Node | Store, list[Node]] = defaultdict(list)

    # Nodes

    def value(self, node: Node) -> Value:
        if node not in self._values:
            self.prepare([node])
        return self._values[node]

    def prepare(self, nodes: Iterable[Node], changing: set[Store] | None = None) -> None:
        """Work out every part of some nodes that can be known now and reads no changing store."""
        values, bound = self._values, self.places.keys()
        unsettled: set[Node] = set()
        wanted = list(nodes)
        waiting = walk(wanted, lambda node: node not in values)
        deferred = self._deferred(wanted, waiting)
        for node in waiting:
            if changing and (
                (type(node) is Read and node.store in changing)
                or not unsettled.isdisjoint(node.operands)
            ):
                unsettled.add(node)
            elif node.axes <= bound and node not in values and node not in deferred:
                values[node] = self._compute(node)
                self._made.append(node)
                if not node.fixed:
                    for cause in stores_read([node]) if type(node) is Sum else node.operands:
                        self._users[cause].append(node)
                    if type(node) is Read:
                        self._users[node.store].append(node)

    def _deferred(self, wanted: list[Node], waiting: list[Node]) -> set[Node]:
        """The waiting nodes that are needed only where a rare test holds."""
        rare = self._rare
        for node in waiting:
            if type(node) is Apply and node.kind is bool and _is_rare(node, rare):
                rare.add(node)
        if not rare:
            return set()
        needed = set(wanted)
        for node in reversed(waiting):
            if node in needed:
                needed.update(node.operands[::2] if self._branches(node) else node.operands)
        return set(waiting) - needed

    def _branches(self, node: Node) -> bool:
        return type(node) is Apply and node.op == "select" and node.operands[0] in self._rare

    def _branched(self, test: Node, then: Node, otherwise: Node) -> Value:
        """A select that works out its first arm only if some lane takes it."""
        taken, usual = self._values[test], self._values[otherwise]
        result = self.code.variable(
            usual.broadcast(self.width if self.varies(then) else max(usual.width, taken.width))
        )
        with self.code.when(taken.any()), self.scope():
            result.set(self.code.select(taken, self.value(then), result.get()))
        value: Value = result.get()
        return value

    def _forget(self, stores: Iterable[Store]) -> None:
        pending: list[Node | Store] = [*stores]
        while pending:
            users = self._users.pop(pending.pop(), [])
            pending += users
            for node in users:
                self._values.pop(node, None)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Code whose values do not outlast it, such as a branch."""
        made, places = len(self._made), dict(self.places)
        yield
        for node in self._made[made:]:
            self._values.pop(node, None)
        del self._made[made:]
        self.places = places

    def _compute(self, node: Node) -> Value:
        if type(node) is Apply:
            if self._branches(node) and node.operands[1] not in self._values:
                return self._branched(*node.operands)
            emit = _INSTRUCTIONS.get(node.op) or machine_code_of(OPERATIONS[node.op].scalar)
            if OPERATIONS[node.op].loops:
                emit = partial(self._by_lane, OPERATIONS[node.op].scalar)
            if emit is None:
                return self.value(expansion(node))
            return emit(*map(self._values.__getitem__, node.operands))
        if type(node) is Constant:
            return self.code.constant(node.value)
        if type(node) is Index:
            return self.places[node.axis]
        if type(node) is Read:
            return self.read(node.store, node.operands).to(node.kind)
        assert type(node) is Sum
        return self._sum(node)

    def _by_lane(self, function: Callable[..., float], *operands: Value) -> Value:
        result, *_ = spread = self.code.alike(*operands)
        for lane in range(result.width):
            answer = call(self.code, function, *(each.lane(lane) for each in spread))
            result = result.with_lane(lane, answer)
        return result

    def _sum(self, node: Sum) -> Value:
        code, axis, (term, count) = self.code, node.axis, node.operands
        if self._lanes and axis.size <= UNROLLED and type(count) is Constant:
            terms = (self.value(substitution({axis: at})(term)) for at in range(count.value))
            return reduce(operator.add, terms)
        limit = self.value(count)
        stop = least(limit.greatest(), code.constant(axis.size))
        whole = type(count) is Constant and count.value % self.width == 0
        vector = self._worth_lanes(axis.size, [term])
        width = self.width if vector or self.varies(node) else 1
        total = code.variable(code.constant(node.kind(0)).broadcast(width))
        with self._passes(axis, code.constant(0), stop, vector=vector, whole=whole):
            added = self.value(term)
            if limit.width > 1:
                added = code.select(self.places[axis] < limit, added, node.kind(0))
            total.set(total.get() + (self._masked(added) if vector else added))
        result: Value = total.get()
        return result.sum() if vector else result

    def varies(self, node: Node) -> bool:
        """Whether a node differs from lane to lane."""
        return self._lanes is not None and self._lanes.axis in node.axes

    # Memory

    def array(self, store: Store) -> Array:
        if store in self.arrays:
            return self.arrays[store]
        if isinstance(store, Data | Input):
            return self.code.table(store.array.reshape(-1))
        pointer = self.memory.view(self.workspace.offset(store)).pointer
        return Array(FLOATS if store.kind is float else INTS, pointer, self.memory.length)

    def position(self, shape: Sequence[int], indices: Sequence[Node]) -> Value:
        """An entry's place among all of its store's."""
        code, position = self.code, None
        for node, size in zip(indices, shape, strict=True):
            at = self.value(node)
            # The bounds of a random int do not hold for an entry that is yet to be written.
            if node.low < 0 or not node.fixed:
                at = greatest(at, code.constant(0))
            if node.high >= size or not node.fixed:
                at = least(at, code.constant(size - 1))
            position = at if position is None else position * size + at
        return code.constant(0) if position is None else position

    def read(self, store: Store, indices: tuple[Node, ...]) -> Value:
        if run := self._run_of(store, indices):
            return run[0].load(0, self.width, run[1])
        array, position = self.array(store), self.position(store.shape, indices)
        if position.width > 1 and prod(store.shape) <= SELECTED:
            return pick(position, *(array[at] for at in range(prod(store.shape))))
        return array.gather(position, self._lanes.mask if self._lanes else None)

    def _run_of(self, store: Store, indices: tuple[Node, ...]) -> tuple[Array, Value | None] | None:
        """Where the lanes' entries start and which are in range, if they lie side by side."""
        lanes = self._lanes
        moving = [at for at, node in enumerate(indices) if self.varies(node)]
        if lanes is None or len(moving) != 1:
            return None
        (at,), counter = moving, index(lanes.axis)
        node, size = indices[at], store.shape[at]
        parts = [node] if node is counter else [*operands_of("add", node)]
        if counter not in parts or sum(map(self.varies, parts)) > 1:
            return None
        if at == len(indices) - 1:
            array = self.array(store)
        elif isinstance(store, Data):
            array = self.code.table(np.moveaxis(store.array, at, -1).flatten())
        else:
            return None
        row = self.position(
            store.shape[:at] + store.shape[at + 1 :], indices[:at] + indices[at + 1 :]
        )
        start = sum((self.value(each) for each in parts if each is not counter), lanes.first)
        mask = lanes.mask
        if node.low < 0 or node.high >= size or not node.fixed:
            inside = (self.value(node) >= 0) & (self.value(node) < size)
            mask = inside if mask is None else mask & inside
        return array.view(row * size + start), mask

    def _masked(self, value: Value) -> Value:
        """A term that adds nothing in the lanes that are not in use."""
        assert self._lanes is not None
        if self._lanes.mask is None:
            return value.broadcast(self.width)
        return self.code.select(self._lanes.mask, value, value.kind(0))

    def write(self, store: Store, indices: tuple[Node, ...], value: Value, add: bool) -> None:
        lanes = self._lanes
        if lanes and (total := lanes.totals.get((store, indices))):
            total.set(total.get() + self._masked(value))
        elif run := self._run_of(store, indices):
            array, mask = run
            value = value + array.load(0, self.width, mask) if add else value
            array.store(0, value.broadcast(self.width), mask)
        elif lanes and any(map(self.varies, indices)):
            array, position = self.array(store), self.position(store.shape, indices)
            for lane in range(self.width):
                with self.code.when(True if lanes.mask is None else lanes.mask.lane(lane)):
                    at = position.lane(lane)
                    array[at] = array[at] + value.lane(lane) if add else value.lane(lane)
        elif lanes and store in lanes.wide_totals:
            array, at = lanes.wide_totals[store], self.position(store.shape, indices) * self.width
            array.store(at, array.load(at, self.width) + self._masked(value))
        else:
            array, at = self.array(store), self.position(store.shape, indices)
            value = self._masked(value).sum() if lanes else value
            array[at] = array[at] + value if add else value

    # Loops

    def _worth_lanes(self, passes: float, nodes: list[Node]) -> bool:
        """Of nested loops, the longest gets the vectors."""
        if self._lanes or self.draws_at_once > 1 or self.width == 1 or passes < FEWEST_LANES:
            return False
        waiting = walk(nodes, lambda node: node not in self._values)
        return all(node.axis.size <= passes for node in waiting if type(node) is Sum)

    @contextmanager
    def _passes(
        self,
        axis: Axis,
        start: Value,
        stop: Value,
        *,
        vector: bool = False,
        whole: bool = False,
        reverse: bool = False,
    ) -> Iterator[None]:
        code, outer = self.code, self._lanes
        step = self.width if vector else 1
        counting = code.loop(stop - 1, start - 1, -1) if reverse else code.loop(start, stop, step)
        with counting as first, self.scope():
            self.places[axis] = first
            if vector:
                lanes = code.lanes(self.width)
                self.places[axis] = first + lanes
                self._lanes = Lanes(axis, first, None if whole else self.places[axis] < stop)
            yield
        self._lanes = outer
