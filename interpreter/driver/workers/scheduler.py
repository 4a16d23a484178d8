"""A `map` for a job that stays in this process and hands out pieces of its work."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ...posterior.findings import NOTES, Notes, taking_notes
from .pool import WorkerPool
from .worker import WorkerState

BUNDLE_SECONDS = 0.2


@dataclass(frozen=True)
class Bundle:
    """A task: some pieces."""

    function: bytes
    pieces: Sequence[Any]

    def __call__(self, holding: WorkerState, insist: bool) -> tuple[bytes, float, Notes]:
        packed, function = holding.kept.get(Bundle, (None, None))
        if packed != self.function:
            function = holding.unpack(self.function)
            holding.kept[Bundle] = self.function, function
        began = time.monotonic()
        with taking_notes() as notes:
            outcomes = [*map(function, self.pieces)]
        return holding.pack(outcomes), time.monotonic() - began, notes


class Arrivals:
    """The outcomes of pieces, in order. They are done here until `crew` gives workers.

    Like a file that is being written, it runs dry when the next outcome is slow to come, and has
    more later. So a timeout is seen however long a piece takes.
    """

    def __init__(
        self,
        crew: Callable[[], WorkerPool | None],
        function: Callable[[Any], Any],
        pieces: Sequence[Any],
    ) -> None:
        self.crew, self.function, self.pieces = crew, function, pieces
        self.given = self.sent = 0
        self.size = 1
        self.packed = b""
        self.bundles: dict[int, bytes] = {}
        self.ready: deque[Any] = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.given == len(self.pieces):
            raise StopIteration
        if not self.ready:
            if crew := self.crew():
                self.collect(crew)
            else:
                self.ready.append(self.function(self.pieces[self.given]))
        if not self.ready:
            raise StopIteration
        self.given += 1
        return self.ready.popleft()

    def collect(self, crew: WorkerPool) -> None:
        self.hand_out(crew)
        if self.given not in self.bundles:
            for (start, count), (outcomes, seconds, notes) in crew.receive():
                NOTES.get().update(notes)
                self.bundles[start] = outcomes
                self.size = int(count * BUNDLE_SECONDS / max(seconds, 1e-4)) + 1
            self.hand_out(crew)
        if outcomes := self.bundles.pop(self.given, None):
            self.ready += crew.parcel.unpack(outcomes)

    def hand_out(self, crew: WorkerPool) -> None:
        self.packed = self.packed or crew.parcel.pack(self.function)
        self.sent = max(self.sent, self.given)
        if getattr(self.function, "resident", False):
            # It keeps something from one call to the next, so each worker gets the same pieces.
            count = -(-len(self.pieces) // len(crew.lanes))
            for lane, start in zip(
                crew.lanes, range(self.sent, len(self.pieces), count), strict=False
            ):
                pieces = self.pieces[start : start + count]
                crew.send(lane, (start, count), Bundle(self.packed, pieces))
            self.sent = len(self.pieces)
        for lane in crew.idle()[: len(self.pieces) - self.sent]:
            # Bundles shrink towards the end, so that the workers finish together.
            count = min(self.size, (len(self.pieces) - self.sent) // (2 * len(crew.lanes)) or 1)
            pieces = self.pieces[self.sent : self.sent + count]
            crew.send(lane, (self.sent, count), Bundle(self.packed, pieces))
            self.sent += count
