"""Most of the code is imported when it is first needed, which threads must not do all at once."""

from __future__ import annotations

import threading
from functools import cache
from importlib import import_module

_ROOT = __name__.partition(".")[0]
_PACKAGES = (
    "interpreter.session",
    "stdlib.data",
    "stdlib.plots",
    "interpreter.graph",
    "interpreter.staging",
    "interpreter.llvm",
    "interpreter.continualize",
)
"""Each imports its own modules. Python deadlocks if another thread starts from one of those."""
_IMPORTING = threading.RLock()


def import_packages() -> None:
    """Import the packages now, one thread at a time, if there are several threads."""
    if threading.active_count() > 1:
        with _IMPORTING:
            _import_each()


@cache
def _import_each() -> None:
    for name in _PACKAGES:
        import_module(f"{_ROOT}.{name}")
