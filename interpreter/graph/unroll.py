"""A graph with no plates, recurrences or sums, for methods that want each choice by itself."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from math import prod

from ...stdlib.errors import Unsupported
from ...stdlib.values import Value
from .densities import new_choice
from .nodes import FALSE, TRUE, Axis, Constant, Data, Node, Read, Store, Sum, constant, read, select
from .result_layout import collection
from .rewrite import Rewrite, pick, rewriter, substitution
from .statements import (
    Check,
    Choice,
    Graph,
    Plate,
    Statement,
    rewrite_in_place,
    rewritten,
    statements,
)
from .symbolic_values import GuardedUnion, SymbolicSequence, is_known, mapped, parts_of

LARGEST = 200_000


def unroll(graph: Graph, limit: int = LARGEST) -> Graph:
    """The same model with a statement for each pass, or `Unsupported` if that is more than `limit`.

    Each choice is named like `z[3]`. Reads of `Data` at random places stay, and so do the axes of
    vectors and matrices. A result keeps only those columns whose length is random.
    """
    size = 0
    for each, plates in statements(graph.body):
        size += prod(plate.axis.size for plate in plates)
        if size > limit:
            position = each.position if isinstance(each, Plate | Check) else each.site.position
            raise Unsupported(f"{graph.name} has over {limit:,} steps when written out", position)
    unroller = _Unroller()
    unroller.block(graph.body, {})
    result, predicts = (
        mapped(written_out(each), unroller.resolved) for each in (graph.result, graph.predicts)
    )
    return Graph(graph.name, tuple(unroller.body), result, predicts)


def written_out(value: Value) -> Value:
    """A value with an item for each place of every column whose length is known."""
    if is_known(value):
        return value
    if type(value) is SymbolicSequence and type(value.size) is Constant and value.form != "array":
        items = (written_out(value.at(at)) for at in range(value.size.value))
        return collection(value.form, tuple(items))
    if type(value) is GuardedUnion:
        return GuardedUnion(value.place, written_out(value.options))
    taken = parts_of(value)
    return value if taken is None else taken[1]([*map(written_out, taken[0])])


def without_sums() -> Rewrite:
    """A rewrite that writes every sum out."""
    return rewriter(_added_up)


def _added_up(node: Node) -> Node:
    if type(node) is not Sum:
        return node
    term, count = node.operands
    zero = constant(node.kind(0))
    places = range(int(min(node.axis.size, count.high)))
    return sum(
        (select(count > at, substitution({node.axis: at})(term), zero) for at in places), zero
    )


class _Unroller:
    def __init__(self) -> None:
        self.body: list[Statement] = []
        self.entries: dict[tuple[Store, tuple[int, ...]], Choice | Node] = {}
        self._without_sums = without_sums()
        self._without_arrays = rewriter(self._entry)
        self._stale = False
        self._made: set[Store] = set()

    def resolved(self, node: Node) -> Node:
        result = self._without_arrays(self._without_sums(node))
        # An entry that was missing may have been made by the time that the same node comes again.
        if self._stale:
            self._without_arrays, self._stale = rewriter(self._entry), False
        return result

    def _entry(self, node: Node, chosen: tuple[int, ...] = ()) -> Node:
        if type(node) is not Read or isinstance(store := node.store, Data):
            return node
        if store in self._made:
            return node  # An operation on entries has simplified to one of them.
        depth = len(store.plates) if isinstance(store, Choice) else len(store.shape)
        if len(chosen) < depth:
            place, last = node.operands[len(chosen)], store.shape[len(chosen)] - 1
            low, high = (int(min(max(end, 0), last)) for end in (place.low, place.high))
            return pick(
                place - low, [self._entry(node, (*chosen, at)) for at in range(low, high + 1)]
            )
        entry = self.entries.get((store, chosen))
        if entry is None:
            self._stale = True
            return constant(store.kind(min(max(0, store.low), store.high)))
        return read(entry, *node.operands[depth:]) if isinstance(entry, Choice) else entry

    def block(self, body: Iterable[Statement], places: dict[Axis, int]) -> None:
        rewrite = self._at(places)
        for statement in body:
            if isinstance(statement, Plate):
                for at in range(statement.axis.size):
                    self.block(statement.body, inside := places | {statement.axis: at})
                    for store in statement.recurrences:
                        self.entries[store, tuple(inside.values())] = self._at(inside)(store.step)
            elif (guard := rewrite(statement.guard)) is FALSE:
                continue
            elif isinstance(statement, Choice):
                choice = new_choice(statement.site, guard, rewritten(statement.law, rewrite))
                if places:
                    choice.name = f"{statement.name or 'choice'}{[*places.values()]}"
                choice.name = choice.name or statement.name
                self.entries[statement, tuple(places.values())] = choice
                self.body.append(choice)
                self._made.add(choice)
            else:
                rewrite_in_place([own := copy(statement)], rewrite)
                if not (isinstance(own, Check) and own.holds is TRUE):
                    self.body.append(own)

    def _at(self, places: dict[Axis, int]) -> Rewrite:
        substitute = substitution(places)
        return lambda node: self.resolved(substitute(node))
