"""A time limit that holds even inside a run that never ends.

Compiled programs do not look at the clock. A watchdog thread does, and raises an exception in the
thread that has overrun, as Ctrl-C would.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import TypeVar

from ...stdlib.errors import LambethError
from .clock import CLOCK
from .error_positions import locate

GRACE_SECONDS = 0.5
"""Work that looks at the clock itself has this long to stop in good order."""

Returned = TypeVar("Returned")


class OutOfTime(LambethError):
    """Work was stopped at its time limit. Its position is where the program then was."""


class _Watchdog(threading.Thread):
    def __init__(self, seconds: float) -> None:
        super().__init__(daemon=True)
        self.clock = CLOCK.get()  # A new thread has a context of its own.
        self.seconds, self.deadline = seconds, self.clock() + seconds
        self.target = ctypes.c_ulong(threading.get_ident())
        # A class of its own passes through a program's `catch`, and through an inner limit.
        self.signal: type[BaseException] = type("Overrun", (BaseException,), {})
        self.cancelled = threading.Event()
        self.lock = threading.Lock()
        self.fired = False

    def run(self) -> None:
        wait = min(self.seconds + GRACE_SECONDS, threading.TIMEOUT_MAX)
        while not self.cancelled.wait(wait):
            with self.lock:
                if self.clock() > self.deadline and not self.cancelled.is_set():
                    self.fired = True
                    self._raise(ctypes.py_object(self.signal))
            wait = GRACE_SECONDS

    def _raise(self, exception: object) -> None:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(self.target, exception)

    def cancel(self) -> None:
        with self.lock:
            self.cancelled.set()
            if self.fired:
                # Withdrawing a signal leaves CPython 3.11 checking for it for ever, and hangs any
                # traced call. So one that has not yet arrived is replaced by one that is caught.
                with suppress(self.signal):
                    self._raise(ctypes.py_object(self.signal))
                    while True:
                        pass


def run_within(seconds: float, action: Callable[[], Returned]) -> Returned:
    """Call a function, and raise `OutOfTime` if it goes on well past so many seconds."""
    if seconds == inf:
        return action()
    watchdog = _Watchdog(max(seconds, 0))
    try:
        try:
            watchdog.start()
            return action()
        finally:
            watchdog.cancel()
    except watchdog.signal as signal:
        watchdog.cancel()
        fault = OutOfTime("time ran out here; if this does come to an end, give a longer timeout")
        raise locate(fault.with_traceback(signal.__traceback__)) from None
