"""A progress bar, which appears only once work has gone on for a while."""

from __future__ import annotations

import shutil
import time
from typing import TextIO

DELAY_SECONDS = 1
REDRAW_SECONDS = 0.1
_ERASE = "\r\x1b[K"


class Progress:
    """The driver's progress hook. It draws on one line, and leaves nothing behind."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self._started: float | None = None
        self._drawn: float | None = None

    def __call__(self, name: str, done: float) -> None:
        now = time.monotonic()
        self._started = self._started or now
        elapsed = now - self._started
        if done >= 1:
            self._started = None
            self.erase()
        elif elapsed > DELAY_SECONDS and now > (self._drawn or 0) + REDRAW_SECONDS:
            self._drawn = now
            self._write(_line(name, done, elapsed)[: shutil.get_terminal_size().columns - 1])

    def erase(self) -> None:
        if self._drawn:
            self._drawn = None
            self._write("")

    def _write(self, text: str) -> None:
        self.stream.write(_ERASE + text)
        self.stream.flush()


def _line(name: str, done: float, elapsed: float, width: int = 30) -> str:
    bar = ("━" * int(done * width)).ljust(width, "┄")
    left = f", about {_clock(elapsed * (1 - done) / done)} left" if done > 0 else ""
    return f"{name} {bar} {int(done * 100)}%  {_clock(elapsed)}{left}"


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))
