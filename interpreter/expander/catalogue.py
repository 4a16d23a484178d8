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
        "core.sequences",
        "core.associative",
        "core.conversions",
        "core.predicates",
        "core.ordering",
        "core.text",
        "core.output",
        "core.state",
        "core.chance",
    ),
    "anglican.emit": ("memory",),
    "anglican.runtime": ("maths", "distributions", "processes"),
    "anglican.core": (),
    "lambeth.core": (),
    "anglican.state": ("stats",),
    "anglican.stat": ("stats",),
    "anglican.inference": ("stats",),
    "clojure.core.matrix": ("matrix",),
    "clojure.core.matrix.linear": ("matrix",),
    "clojure.core.matrix.operators": ("matrix",),
    "clojure.core.matrix.stats": ("matrix",),
    "lambeth.physics": ("physics.library",),
    "lambeth.plots": ("plots.library",),
    "gorilla-plot.core": ("plots.library",),
    "gorilla-repl.image": ("plots.library",),
    "gorilla-repl.table": ("plots.library",),
    "lambeth.data": ("data.library",),
    "clojure.data.csv": ("data.library",),
    "clojure.data.json": ("data.library",),
}

GIVEN = "lambeth.given"
"""An interpreter's own namespace of what the command line and the REPL bind."""

REFERRED = (
    GIVEN,
    "clojure.core",
    "anglican.emit",
    "anglican.runtime",
    "anglican.core",
    "anglican.state",
    "anglican.stat",
    "anglican.inference",
    "lambeth.core",
    "lambeth.data",
    "lambeth.physics",
    "lambeth.plots",
    "clojure.repl",
)
"""The namespaces whose names every program may use unqualified, in the order they are searched."""
