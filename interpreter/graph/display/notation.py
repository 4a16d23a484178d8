"""Nodes, laws and statements written much as the language would write them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields

from ....stdlib.values import Map, Value, Vector, brief, show
from .. import statements as model
from ..nodes import (
    TRUE,
    Apply,
    Axis,
    Constant,
    Data,
    Index,
    Node,
    Read,
    Recurrence,
    Store,
    Sum,
    index,
    operands_of,
    read,
)
from ..rewrite import NodeArray, stores_read, walk
from ..statements import Choice, Covariance, Graph, Law, Observation, Plate, Weighting, statements
from ..symbolic_values import (
    Function,
    GuardedUnion,
    MaskedMap,
    MaskedSequence,
    Quotient,
    SymbolicDistribution,
    SymbolicSequence,
    Unknown,
    is_known,
    parts_of,
)

MOST_NODES = 40
"""Of a larger expression, only the choices that it reads are named."""
FEW = 6

_SYMBOLS = {
    "add": "+", "sub": "-", "neg": "-", "mul": "*", "div": "/", "power": "pow", "floordiv": "quot",
    "lt": "<", "seam": "<", "le": "<=", "eq": "=", "select": "if", "lgamma": "log-gamma-fn",
    "logistic": "inv-logit", "logaddexp": "log-sum-exp", "round_half_up": "round",
}  # fmt: skip


class Notation:
    """Gives each array and counter of a graph a name that no other has."""

    def __init__(self, graph: Graph) -> None:
        self._names: dict[Store | Axis, str] = {}
        self._uses: dict[str, int] = {}
        for each, _ in statements(graph.body):
            if isinstance(each, Plate):
                self.counter(each.axis)
            elif isinstance(each, Choice):
                self.name(each)

    def _named(self, thing: Store | Axis, stem: str) -> str:
        if thing not in self._names:
            self._uses[stem] = uses = self._uses.get(stem, 0) + 1
            self._names[thing] = stem if uses == 1 else f"{stem}_{uses}"
        return self._names[thing]

    def name(self, store: Store) -> str:
        role = {Data: "data", Choice: "choice"}.get(type(store), "state")
        return self._named(store, store.name or role)

    def counter(self, axis: Axis) -> str:
        return self._named(axis, next((each for each in "ijklmn" if each not in self._uses), "i"))

    def observed_name(self, observation: Observation) -> str:
        value = observation.value
        node = value.element if isinstance(value, NodeArray) else value
        node = (*operands_of("float", node), node)[0]
        if observation.site.name or type(node) not in (Read, Constant):
            return observation.site.name or ""
        return self.name(node.store) if type(node) is Read else ""

    def node(self, node: Node) -> str:
        sizes: dict[Node, int] = {}
        for each in walk([node]):
            sizes[each] = 1 + sum(sizes[operand] for operand in each.operands)
        if sizes[node] <= MOST_NODES:
            return self._node(node)
        return _form("...", _some([*map(self.name, stores_read([node]))]))

    def _node(self, node: Node) -> str:
        if type(node) is Constant:
            return show(node.value)
        if type(node) is Index:
            return self.counter(node.axis)
        parts = [*map(self._node, node.operands)]
        if type(node) is Read:
            return self.name(node.store) + (f"[{', '.join(parts)}]" if parts else "")
        if type(node) is Sum:
            return f"(sum [{self.counter(node.axis)} (range {parts[1]})] {parts[0]})"
        assert type(node) is Apply
        last = node.operands[-1]
        if node.op == "add" and type(last) is Constant and last.value < 0:
            return _form("-", [parts[0], show(-last.value)])
        return parts[0] if node.op == "float" else _form(_SYMBOLS.get(node.op, node.op), parts)

    def _part(self, part: object) -> str:
        if isinstance(part, Node):
            return self.node(part)
        if isinstance(part, Covariance):
            return self._part(part.matrix)
        if isinstance(part, NodeArray):
            counters = " ".join(f"{self.counter(axis)} (range {axis.size})" for axis in part.axes)
            element = part.element
            if (
                not element.axes - set(part.axes)
                and element.fixed
                and part.shape <= (FEW,)
                and len(part.axes) == 1
            ):
                return self._part(tuple(part.items()))
            if type(element) is Read and element.operands[-len(part.axes) :] == tuple(
                map(index, part.axes)
            ):
                places = [*map(self._node, element.operands[: -len(part.axes)])]
                return self.name(element.store) + (f"[{', '.join(places)}]" if places else "")
            return f"(for [{counters}] {self.node(element)})"
        if isinstance(part, tuple):
            return f"[{' '.join(_some([*map(self._part, part)]))}]"
        return self.law(part) if isinstance(part, Law) else show(part)

    def family(self, law: Law) -> str:
        if isinstance(law, model.ScalarLaw | model.ArrayLaw):
            return law.family.name
        if isinstance(law, model.DefdistLaw):
            return law.definition.name
        return type(law).__name__.removesuffix("Law").lower()

    def law(self, law: Law) -> str:
        if isinstance(law, model.ScalarLaw | model.ArrayLaw | model.DefdistLaw):
            return _form(self.family(law), map(self._part, law.parameters))
        parts = (getattr(law, each.name) for each in fields(law) if each.name != "log_mass")
        return _form(self.family(law), map(self._part, parts))

    def statement(self, statement: Choice | Observation | Weighting) -> str:
        guard = statement.guard
        if isinstance(statement, Choice):
            line = f"{self._part(statement.value)} ~ {self.law(statement.law)}"
        elif isinstance(statement, Observation):
            line = f"observe {self._part(statement.value)} ~ {self.law(statement.law)}"
        elif statement.site.kind == "condition":
            return f"condition {self.node(~guard)}"
        else:
            line = f"factor {self.node(statement.log_weight)}"
        return line if guard is TRUE else f"{line} when {self.node(guard)}"

    def state(self, store: Recurrence) -> str:
        return f"{self.node(read(store, *store.places))} = {self.node(store.step)}"

    def value(self, value: Value) -> str:
        kind = type(value)
        if is_known(value):
            return brief(value)
        if kind is Unknown:
            return self.node(value.node)
        if kind is Quotient:
            return _form("/", map(self.node, (value.numerator, value.denominator)))
        if kind is GuardedUnion:
            return _form("pick", [self.node(value.place), *self._values(value.options)])
        if kind is SymbolicSequence or kind is MaskedSequence:
            items = value if kind is SymbolicSequence else value.column
            test = "" if kind is SymbolicSequence else f" :when {self.node(value.kept)}"
            counter = f"{self.counter(items.axis)} (range {self.node(items.size)})"
            return f"(for [{counter}{test}] {self.value(items.item)})"
        if kind is MaskedMap:
            return f"(select-keys {self.value(value.entries)} :when {self.value(value.present)})"
        if kind is SymbolicDistribution:
            return _form(
                getattr(value.constructor, "name", "defdist"), self._values(value.arguments)
            )
        if isinstance(value, Map):
            entries = [f"{brief(key)} {self.value(each)}" for key, each in value.items()]
            return "{" + ", ".join(_some(entries, 4 * FEW)) + "}"
        taken = parts_of(value)
        if kind is Function or taken is None:
            return "#<fn>"
        return ("[{}]" if kind is Vector else "({})").format(" ".join(self._values(taken[0])))

    def _values(self, values: tuple[Value, ...]) -> list[str]:
        return _some([*map(self.value, values[: FEW + 1])])


def _form(head: str, parts: Iterable[str]) -> str:
    return f"({' '.join([head, *parts])})"


def _some(parts: list[str], most: int = FEW) -> list[str]:
    return parts if len(parts) <= most else [*parts[:most], "..."]
