"""Long work is done in short calls, so that progress, a timeout and Ctrl-C are seen soon."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ...runtime.clock import now

CALL_SECONDS = 0.04


class Pacer:
    """Learns how much of one kind of work fits in a call. Sizes are multiples of `unit`."""

    def __init__(self, unit: int = 1, largest: int = 1 << 62) -> None:
        self.unit, self.largest = unit, largest
        self.size = unit

    @contextmanager
    def timed(self, most: int) -> Iterator[int]:
        """The size of the next call, which is to be made inside the `with`."""
        size, began = min(self.size, most), now()
        yield size
        self._learn(size, now() - began)

    def slices(self, total: int) -> Iterator[tuple[int, int]]:
        """Starts and stops that cover a range."""
        start = 0
        while start < total:
            size, began = min(self.size, total - start), now()
            yield start, start + size
            self._learn(size, now() - began)
            start += size

    def _learn(self, size: int, seconds: float) -> None:
        if seconds > 2 * CALL_SECONDS:
            self.size = max(int(size * CALL_SECONDS / seconds) // self.unit, 1) * self.unit
        elif seconds < CALL_SECONDS / 2 and size == self.size:
            self.size = min(2 * size, self.largest)
