"""Removing the recurrences that a loop does not need, so that most loops are plain plates."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..graph.evaluation import leading_run
from ..graph.nodes import (
    FALSE,
    TRUE,
    Apply,
    Axis,
    Node,
    Read,
    Recurrence,
    constant,
    index,
    operands_of,
    read,
    select,
)
from ..graph.rewrite import (
    Rewrite,
    random_nodes,
    random_reads,
    replacement,
    rewriter,
    stores_read,
    substitution,
    total,
    walk,
)
from ..graph.statements import Plate, Statement, nodes_in, rewrite_in_place, statements, stores_made


def eliminate_recurrences(
    axis: Axis, stores: list[Recurrence], body: Sequence[Statement], escaping: Iterable[Node]
) -> tuple[list[Recurrence], Rewrite]:
    """The recurrences that must stay, and a rewrite that removes reads of the others.

    A state that does not feed on itself is its own step, at an earlier pass. One that only adds
    to itself, and that nothing in the loop reads, is a sum. A flag that the data turn off is a
    test of the counter.
    """
    if not stores:
        return [], lambda node: node
    oldest = axis.serial
    plain: set[Recurrence] = set()
    sums: dict[Recurrence, tuple[Node, Node]] = {}

    def rule(node: Node) -> Node:
        if type(node) is not Read or not isinstance(store := node.store, Recurrence):
            return node
        if store in plain:
            return substitution(dict(zip(store.axes, node.operands, strict=True)))(store.step)
        if store in sums:
            start, term = sums[store]
            outer = substitution(dict(zip(store.axes[:-1], node.operands, strict=False)))
            return outer(start) + total(axis, outer(term), node.operands[-1] + 1)
        return node

    def solver() -> Rewrite:
        return rewriter(rule, lambda node: not node.fixed and node.serial > oldest)

    for store in stores:
        if (count := _passes_held(store)) is not None:
            store.step = index(axis) < count
        if store not in stores_read([store.step]):
            plain.add(store)
            solve = solver()
            for other in stores:
                other.step = solve(other.step)
    solve = solver()
    rewrite_in_place(body, solve)
    left = [store for store in stores if store not in plain]
    used = set(
        stores_read([*map(solve, escaping), *(node for each in body for node in nodes_in(each))])
    )
    for store in stores:
        used.update(each for each in stores_read([store.step]) if each is not store)
    for store in left:
        if store not in used and (parts := _as_sum(store, axis)):
            sums[store] = parts
    return [store for store in left if store not in sums], solver()


def _passes_held(store: Recurrence) -> Node | None:
    """For how many passes a flag holds, if only the data turn it off and it then stays off."""
    *outer, place = store.places
    before = read(store, *outer, place - 1)
    if store.kind is not bool or random_reads([store.step]) != [before]:
        return None
    stays_off = replacement({before: FALSE, place.equals(0): FALSE})(store.step) is FALSE
    found = stays_off and leading_run(replacement({before: TRUE})(store.step), store.axes[-1])
    return found[0] if found else None


def _as_sum(store: Recurrence, axis: Axis) -> tuple[Node, Node] | None:
    """The start, and the term that each pass adds."""
    first = index(axis).equals(0)
    carrying: set[Node] = set()
    for node in random_nodes([store.step]):
        if (type(node) is Read and node.store is store) or not carrying.isdisjoint(node.operands):
            carrying.add(node)
    starts: set[Node] = set()

    def term(node: Node) -> Node | None:
        if node not in carrying or type(node) is not Apply:
            return None
        left, right = node.operands[0], node.operands[-1]
        arms = operands_of("select", node)
        if arms and left is first and type(right) is Read and right.store is store:
            starts.add(arms[1])
            earlier = right.operands[-1] is index(axis) - 1
            return constant(node.kind(0)) if earlier and axis not in arms[1].axes else None
        if arms and left not in carrying:
            then, otherwise = term(arms[1]), term(right)
            return None if then is None or otherwise is None else select(left, then, otherwise)
        if node.op in ("add", "sub") and right not in carrying:
            inner = term(left)
            return None if inner is None else inner + right if node.op == "add" else inner - right
        if node.op == "add" and left not in carrying:
            inner = term(right)
            return None if inner is None else left + inner
        return None

    found = term(store.step)
    return (starts.pop(), found) if found is not None and len(starts) == 1 else None


def prune_statements(body: Sequence[Statement], outputs: Iterable[Node]) -> tuple[Statement, ...]:
    """Statements without the recurrences that nothing reads, or the plates that are then empty,
    and with each plate marked if it is sequential."""
    roots = list(outputs)
    for each, _ in statements(body):
        if not isinstance(each, Plate):
            roots += nodes_in(each)
    seen: set[Node] = set()
    reads: list[Read] = []
    live: set[Recurrence] = set()
    while roots:
        nodes = walk(roots, lambda node: not node.fixed and node not in seen)
        seen.update(nodes)
        reads = [node for node in nodes if type(node) is Read]
        fresh = {each.store for each in reads if isinstance(each.store, Recurrence)} - live
        live |= fresh
        roots = [store.step for store in fresh]
    return _prune(body, live, 0)


def _prune(body: Sequence[Statement], live: set[Recurrence], depth: int) -> tuple[Statement, ...]:
    kept: list[Statement] = []
    for each in body:
        if isinstance(each, Plate):
            each.body = _prune(each.body, live, depth + 1)
            each.recurrences = tuple(store for store in each.recurrences if store in live)
            if not each.body and not each.recurrences:
                continue
            each.sequential = _is_sequential(each, depth)
        kept.append(each)
    return tuple(kept)


def _is_sequential(plate: Plate, depth: int) -> bool:
    own = set(stores_made([plate]))
    return any(
        node.store in own and node.operands[depth] is not index(plate.axis)
        for node in random_reads(nodes_in(plate))
    )
