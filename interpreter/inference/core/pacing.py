"""Ctrl-C waits for machine code to return, so long work is done in short calls."""

from __future__ import annotations

import time
from collections.abc import Iterator

_SECONDS = 0.02


class Slicer:
    """Learns how much of one kind of work fits in a call. Sizes are multiples of the first."""

    def __init__(self, least: int = 1, size: int = 1) -> None:
        self.least = least
        self.size = least * size

    def slices(self, total: int) -> Iterator[tuple[int, int]]:
        """Starts and stops that cover a range."""
        start = 0
        while start < total:
            size, began = self.size, time.monotonic()
            yield start, min(start + size, total)
            start += size
            taken = time.monotonic() - began
            if taken > 2 * _SECONDS:
                self.size = max(size // 2, self.least)
            elif taken < _SECONDS / 2 and start <= total:
                self.size = size * 2
