"""Where the built-in names come from.

A built-in namespace gets its names from the Python modules listed here, each imported when a name
is first sought in it, and from the files in `stdlib/clj/<namespace>/`.
"""

from __future__ import annotations

MODULES: dict[str, tuple[str, ...]] = {
    "clojure.core": (
        "core.numbers",
        "core.collections",
        "core.control",
    ),
    "anglican.emit": ("memory",),
    "anglican.runtime": ("maths", "distributions", "processes"),
    "anglican.core": (),
    "lambeth.core": (),
}

REFERRED = (
    "clojure.core",
    "anglican.emit",
    "anglican.runtime",
    "anglican.core",
    "lambeth.core",
)
"""The namespaces whose names every program may use unqualified, in the order they are searched."""
