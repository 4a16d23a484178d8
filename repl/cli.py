"""The `lambeth` command. It imports nothing until it is ready for Ctrl-C."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
from collections.abc import Sequence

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
    atexit.register(_skip_last_collections)
    return main()


def _skip_last_collections() -> None:
    """They take a tenth of a second, and matter only to flush a file that a program left open."""
    files = [each for each in gc.get_objects() if type(each) is io.FileIO and not each.closed]
    if not any(file.writable() and file.fileno() > _STANDARD_ERROR for file in files):
        gc.freeze()
