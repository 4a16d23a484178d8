"""The one queue of work. Its pieces are done in this process until it is given workers."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from ...posterior.findings import NOTES, Notes, taking_notes
from ...runtime.clock import (
    ProcessorClock,
    counting_processor_time,
    is_counting_processor_time,
    now,
)
from ...runtime.time_limit import run_within
from .executors import Lane
from .pool import WorkerPool
from .serialisation import CannotTravel
from .worker import Missing, NeedsResending, WorkerState

BUNDLE_SECONDS = 0.1


class Queued(NamedTuple):
    """A function's argument. Those of one `key` go to one worker, which keeps state for them."""

    function: Callable[[Any], Any]
    argument: Any
    label: Any
    key: Hashable | None


@dataclass(frozen=True)
class Bundle:
    """A task for a worker: one packed function, and several arguments for it."""

    function: bytes
    arguments: Sequence[Any]
    turns: dict[Hashable, int]
    """How many pieces of each key came before."""
    seconds: float
    """The time after which the work is broken off."""
    counts_processor_time: bool

    def __call__(self, worker: WorkerState, insist: bool) -> tuple[bytes, float, Notes]:
        if not insist and any(worker.turns[key] != turn for key, turn in self.turns.items()):
            raise NeedsResending(Missing.JOB)
        packed, function = worker.function
        if packed != self.function:
            worker.function = self.function, (function := worker.unpack(self.function))
        with taking_notes() as notes, counting_processor_time(self.counts_processor_time):
            began = now()
            outcomes = run_within(self.seconds, lambda: [*map(function, self.arguments)])
            # Packed apart, so that the worker's next task need not wait for their unpacking.
            packed, seconds = worker.pack(outcomes), now() - began
        for key, turn in self.turns.items():
            worker.turns[key] = turn + 1
        return packed, seconds, notes


class Scheduler:
    def __init__(self) -> None:
        self.queue: deque[Queued] = deque()
        self.pool: WorkerPool | None = None
        self.required = False
        """Whether the user asked for workers, so that work which cannot be sent is an error."""
        self.limit = inf
        """The time at which workers break off."""
        self.homes: dict[Hashable, Lane] = {}
        self.turns: Counter[Hashable] = Counter()
        self.seconds: dict[Hashable, float] = {}
        """What it would cost another worker to catch up with each key."""
        self.sent: dict[int, list[Queued]] = {}
        self.arrived: deque[tuple[list[Queued], bytes]] = deque()
        self.bundle_size = 1
        self.packed: tuple[Any, bytes] = None, b""

    @property
    def unfinished(self) -> list[Queued]:
        away = *(pieces for pieces, _ in self.arrived), *self.sent.values()
        return [piece for pieces in (*away, self.queue) for piece in pieces]

    def close(self) -> None:
        """End the workers. What they have not given back is queued again."""
        pool, self.pool, self.queue = self.pool, None, deque(self.unfinished)
        self.sent.clear()
        self.arrived.clear()
        if pool:
            pool.close()

    def submit(self, piece: Queued, *, first: bool = False) -> None:
        self.queue.insert(0 if first else len(self.queue), piece)

    def receive(self) -> list[tuple[Any, Any]]:
        """The labels and outcomes of the next piece, or of any that workers end in a short wait."""
        if self.pool:
            try:
                return self._collect(self.pool)
            except CannotTravel:
                if self.required:
                    raise
                self.close()
        piece = self.queue.popleft()
        return [(piece.label, piece.function(piece.argument))]

    def map(
        self, function: Callable[[Any], Any], pieces: Sequence[Any], *, resident: bool = False
    ) -> Iterator[list[Any]]:
        """The `ParallelMap` of a sampler that stays in this process."""
        for place, piece in enumerate(pieces):
            self.submit(Queued(function, piece, place, place if resident else None))
        outcomes: dict[int, Any] = {}
        given = 0
        while given < len(pieces):
            outcomes.update(self.receive())
            start = given
            while given in outcomes:
                given += 1
            yield [outcomes.pop(place) for place in range(start, given)]

    def _collect(self, pool: WorkerPool) -> list[tuple[Any, Any]]:
        if not self.arrived:
            self._hand_out(pool)
            for number, (outcomes, seconds, notes) in pool.receive():
                self.arrived.append((pieces := self.sent.pop(number), outcomes))
                NOTES.get(Notes()).update(notes)
                ProcessorClock.worker_seconds += seconds
                self.bundle_size = max(int(len(pieces) * BUNDLE_SECONDS / max(seconds, 1e-4)), 1)
                for piece in pieces:
                    self.seconds[piece.key] = self.seconds.get(piece.key, 0) + seconds / len(pieces)
            self._hand_out(pool)
        if not self.arrived:
            return []
        outcomes = pool.parcel.unpack(self.arrived[0][1])
        return [*zip((piece.label for piece in self.arrived.popleft()[0]), outcomes, strict=True)]

    def _hand_out(self, pool: WorkerPool) -> None:
        for lane in pool.idle():
            if not (pieces := self._pieces_for(lane, len(pool.lanes))):
                continue
            self.sent[id(pieces)] = pieces
            if self.packed[0] is not (function := pieces[0].function):
                self.packed = function, pool.parcel.pack(function)
            turns = {piece.key: self.turns[piece.key] for piece in pieces if piece.key is not None}
            self.turns.update(turns.keys())
            arguments = [piece.argument for piece in pieces]
            left = self.limit - now()
            bundle = Bundle(self.packed[1], arguments, turns, left, is_counting_processor_time())
            pool.send(lane, id(pieces), bundle, sum(self.seconds.get(key, 0) for key in turns))

    def _pieces_for(self, lane: Lane, lanes: int) -> list[Queued]:
        """Take from the queue a bundle of the lane's own pieces, and of its share of the rest."""
        unfinished = self.unfinished
        own = sum(self.homes.get(piece.key) is lane for piece in unfinished)
        # Bundles shrink towards the end, so that the workers finish together.
        room = min(-(-len(unfinished) // lanes) - own, max(len(self.queue) // (2 * lanes), 1))
        taken: list[Queued] = []
        left: deque[Queued] = deque()
        for piece in self.queue:
            home = self.homes.get(piece.key)
            if len(taken) < self.bundle_size and (home is lane or (home is None and room > 0)):
                taken.append(piece)
                room -= home is None
                if piece.key is not None:
                    self.homes[piece.key] = lane
            else:
                left.append(piece)
        self.queue = left
        return taken
