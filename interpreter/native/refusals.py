"""How the native engine says that a program needs the trace engine."""

from __future__ import annotations

from ...stdlib.errors import Unsupported


class NotNative(Unsupported):
    """Something that only the trace engine can do. By default, inference goes on there."""

    unconfirmed = True


def cannot_run(what: str) -> NotNative:
    return NotNative(f"only the trace engine can run {what}")
