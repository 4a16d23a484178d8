"""Hooks that follow inference. They lie apart so that setting one does not import the driver."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

PROGRESS: ContextVar[Callable[[str, float], None] | None] = ContextVar("progress", default=None)
"""Told the algorithm's name and the share of its work that is done, ending with 1."""

BATCHES: ContextVar[Callable[[Any, list[Any]], None] | None] = ContextVar("batches", default=None)
"""Told, after each slice of work, the `Sampling` and any new `Draws` with their jobs' numbers."""
