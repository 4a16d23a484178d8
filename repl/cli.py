"""The `lambeth` command. It imports nothing until it is ready for Ctrl-C."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence

INTERRUPTED = 130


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
