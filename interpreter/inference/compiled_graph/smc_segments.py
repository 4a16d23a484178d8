"""Where a run may stop to be resampled, and which values are live across each stop.

Resampling helps only before a choice that follows some evidence, so a graph is cut only there.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np

from ...graph.evaluation import computer, grid, in_order
from ...graph.factors import AnyFactor, Factors, by_plate, of_kind, variables
from ...graph.nodes import Axis, Node, Read, Store
from ...graph.rewrite import random_nodes
from ...graph.statements import Choice
from ...llvm import Ints
from ...llvm.loop_ir import Workspace
from .lowering import SizeBudget

MOST_PLACES = 5_000_000


@dataclass(eq=False)
class ResamplingSegment:
    """Factors that run without a stop once for each pass of some plates.

    `times` says when: all the passes of all the pieces are numbered in program order.
    """

    axes: tuple[Axis, ...]
    factors: list[AnyFactor] = field(default_factory=list)
    times: Ints = field(default_factory=lambda: np.zeros(1, np.int64))


def cut(factors: Factors, axes: tuple[Axis, ...] = ()) -> tuple[list[ResamplingSegment], int]:
    """The segments of one pass through some factors, and how many stops that pass has."""
    pieces: list[ResamplingSegment] = []
    length, weighed = 0, False

    def last() -> ResamplingSegment:
        nonlocal length, weighed
        if not pieces or pieces[-1].axes != axes or weighed:
            pieces.append(ResamplingSegment(axes, times=np.array([length])))
            length, weighed = length + 1, False
        return pieces[-1]

    for plate, group in by_plate(factors, len(axes)):
        draws, weighs = bool(of_kind(group, Choice)), any(each.is_likelihood for each in group)
        if plate and draws and weighs:
            inner, each = cut(group, (*axes, plate.axis))
            starts = length + each * np.arange(plate.axis.size)
            for piece in inner:
                piece.times = np.add.outer(starts, piece.times).ravel()
            pieces += inner
            length += each * plate.axis.size
            continue
        was_weighed, weighed = weighed, weighed and draws
        piece = last()
        weighed = weighs or (was_weighed and bool(piece.factors))
        piece.factors += group
    return pieces, length


class Stop(NamedTuple):
    """One pass of a piece. Entries are numbered as a `Workspace` places them."""

    piece: int
    place: int
    reads: list[range]
    writes: list[range]
    drops: list[int]
    """The entries that nothing reads after this."""


def schedule(
    pieces: Sequence[ResamplingSegment], nodes: Sequence[Iterable[Node]], entries: Workspace
) -> list[Stop]:
    """Every pass in order, given the nodes that each piece works out."""
    stops: dict[int, Stop] = {}
    budget = SizeBudget()
    for number, (piece, roots) in enumerate(zip(pieces, nodes, strict=True)):
        budget.spend(len(needed := random_nodes(roots)))
        reads = [
            _spans(node, piece.axes, entries.offsets[node.store])
            for node in needed
            if type(node) is Read and node.store in entries.offsets
        ]
        writes = [
            _blocks(store, len(piece.times), entries.offsets[store])
            for store in variables(piece.factors)
        ]
        for place, time in enumerate(piece.times.tolist()):
            spans = [*dict.fromkeys(each[place] for each in reads)]
            stops[time] = Stop(number, place, spans, [each[place] for each in writes], [])
    ordered = [stops[time] for time in range(len(stops))]
    last = np.zeros(entries.size, np.int64)
    for time, stop in enumerate(ordered):
        for span in stop.reads + stop.writes:
            last[span.start : span.stop] = time
    for entry, time in enumerate(last.tolist()):
        ordered[time].drops.append(entry)
    return ordered


def _blocks(store: Store, passes: int, offset: int) -> list[range]:
    size = prod(store.shape) // passes
    return [range(start, start + size) for start in range(offset, offset + passes * size, size)]


def _spans(node: Read, axes: tuple[Axis, ...], offset: int) -> list[range]:
    """For each pass, a run of entries that holds all those which a read may touch."""
    passes = prod(axis.size for axis in axes)
    first, last = np.zeros(passes, np.int64), np.zeros(passes, np.int64)
    for at, size in zip(node.operands, node.store.shape, strict=True):
        every = (*axes, *in_order(at.axes - set(axes)))
        low, high = max(at.low, 0), min(at.high, size - 1)
        if at.fixed and prod(axis.size for axis in every) <= MOST_PLACES:
            places = np.broadcast_to(computer(grid(every), {})(at), [each.size for each in every])
            low, high = places.reshape(passes, -1).min(1), places.reshape(passes, -1).max(1)
        first = first * size + np.clip(low, 0, size - 1).astype(np.int64)
        last = last * size + np.clip(high, 0, size - 1).astype(np.int64)
    return [*map(range, (first + offset).tolist(), (last + offset + 1).tolist())]
