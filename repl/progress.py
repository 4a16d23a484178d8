"""A line of progress, which appears only once work has gone on in silence for a while."""

from __future__ import annotations

import math
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from ..interpreter.runtime.clock import now

DELAY_SECONDS = 1
REDRAW_SECONDS = 0.1
_ERASE = "\r\x1b[K"


class Progress:
    """The driver's progress hook. It leaves nothing behind on the screen."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self._name = ""
        self._done = 0.0
        self._quiet_since = self._started = now()
        self._drawn = 0.0

    def __call__(self, name: str, done: float) -> None:
        if not self._name:
            self._started = now()
        self._name, self._done = name * (done < 1), done
        self._draw()

    @contextmanager
    def ticking(self) -> Iterator[None]:
        """Show a clock during work that reports nothing, such as one long sweep of particles.

        The timer counts the process's own time, so it is still while a program waits for input.
        """
        handler = signal.signal(signal.SIGVTALRM, lambda *_: self._draw())
        signal.setitimer(signal.ITIMER_VIRTUAL, REDRAW_SECONDS, REDRAW_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, handler)

    def give_way(self, *, ends_line: bool = True) -> None:
        """Make room for other text. Nothing is drawn over a line that is left unfinished."""
        self._quiet_since = now() if ends_line else math.inf
        if self._drawn:
            self._drawn = 0
            self._write("")

    def _draw(self) -> None:
        moment = now()
        if moment > max(self._quiet_since + DELAY_SECONDS, self._drawn + REDRAW_SECONDS):
            self._drawn = moment
            line = f"working  {_clock(moment - self._quiet_since)}"
            if self._name:
                line = _bar(self._name, self._done, moment - self._started)
            self._write(line[: shutil.get_terminal_size().columns - 1])

    def _write(self, text: str) -> None:
        # The timer may interrupt a write to the stream's buffer, which cannot be entered twice.
        os.write(self.stream.fileno(), (_ERASE + text).encode(self.stream.encoding, "replace"))


def _bar(name: str, done: float, elapsed: float, width: int = 30) -> str:
    bar = ("━" * int(done * width)).ljust(width, "┄")
    left = f", about {_clock(elapsed * (1 - done) / done)} left" if done and elapsed > 0.5 else ""
    return f"{name} {bar} {int(done * 100)}%  {_clock(elapsed)}{left}"


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))
