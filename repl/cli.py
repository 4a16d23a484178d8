"""The `lambeth` command. It imports nothing until it is ready for Ctrl-C."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
from collections.abc import Sequence
from contextlib import suppress

INTERRUPTED = 130
_STANDARD_ERROR = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Carry out a command line, and give its exit status."""
    # There is nothing to save yet, and an import may turn KeyboardInterrupt into another error.
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    try:
        from .dispatch import dispatch
    finally:
        signal.signal(signal.SIGINT, usual)
    try:
        return dispatch(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED


def run_process() -> int:
    """Carry out the command line of a process that does nothing else."""
    # Imports make many objects and no garbage. Evaluation runs at this threshold anyway.
    gc.set_threshold(1_000_000)
    atexit.register(_prepare_exit)
    return main()


def _prepare_exit() -> None:
    """Skip Python's last collections, which take a tenth of a second, unless a file is open."""
    objects = gc.get_objects()
    files = [each for each in objects if type(each) is io.FileIO and not each.closed]
    if not any(file.writable() and file.fileno() > _STANDARD_ERROR for file in files):
        return gc.freeze()
    # The collector may close a file before the buffers above it, so they are emptied from the top.
    streams = [each for each in objects if issubclass(type(each), io.IOBase)]
    for stream in sorted(streams, key=lambda each: not isinstance(each, io.TextIOBase)):
        with suppress(OSError, ValueError):
            is_plain = isinstance(stream, io.BufferedWriter | io.BufferedRandom | io.RawIOBase)
            if not (is_plain or stream.closed) and stream.fileno() > _STANDARD_ERROR:
                stream.close()
    for stream in streams:
        with suppress(OSError, ValueError):
            stream.flush()
