"""The progress hook. It lies apart so that setting it does not import the driver."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

PROGRESS: ContextVar[Callable[[str, float], None] | None] = ContextVar("progress", default=None)
"""Told the algorithm's name and the share of its work that is done, ending with 1."""
