"""Where the built-in names come from.

A built-in namespace gets its names from the Python modules listed here, each imported when a name
is first sought in it, and from the files in `stdlib/clj/<namespace>/`. Modules are named from
`stdlib`, or after a dot from the package's root.
"""

from __future__ import annotations

JAVA = "java.lang"
"""Holds classes, constructors and methods. A class with static members is a namespace too."""
_CLASSES = "Boolean Character Double Float ImageIO Integer Long Math Runtime String System Thread"
_ALGORITHMS = (
    "ais almh bamc bbvb importance ipmcmc lmh palmh pcascade pfilter pgas pgibbs pimh plmh rdb rmh "
    "siman smc"
)

MODULES: dict[str, tuple[str, ...]] = {
    **{f"anglican.{name}": () for name in _ALGORITHMS.split()},
    **dict.fromkeys(_CLASSES.split(), ("java.statics",)),
    **dict.fromkeys((JAVA, "MessageDigest"), ("java.objects",)),
    "PersistentQueue": ("core.queues",),
    "clojure.math": ("java.statics",),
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
        "core.formatting",
        "core.output",
        "core.state",
        "core.rand",
    ),
    "anglican.emit": ("mem_and_store", "tabled_goals", ".interpreter.compiler.tabled_predicates"),
    "anglican.runtime": ("maths", "distributions", "random_processes", "core.rand"),
    "anglican.core": (),
    "lambeth.core": (),
    "anglican.state": ("stats",),
    "anglican.stat": ("stats",),
    "anglican.inference": ("stats",),
    "clojure.core.matrix": ("matrix",),
    "clojure.core.matrix.linear": ("matrix",),
    "clojure.core.matrix.operators": ("matrix",),
    "clojure.core.matrix.stats": ("matrix",),
    "clojure.edn": (".interpreter.builtins.read_forms",),
    "clojure.java.io": ("core.files",),
    "clojure.pprint": ("pprint",),
    "clojure.repl": (),
    "clojure.string": ("strings",),
    "nstools.ns": (),
    "lambeth.physics": ("physics.library",),
    "lambeth.plots": ("plots.library",),
    "gorilla-plot.core": ("plots.library",),
    "gorilla-repl.image": ("plots.library",),
    "gorilla-repl.table": ("plots.library",),
    "lambeth.data": ("data.library",),
    "clojure.data.csv": ("data.library",),
    "clojure.data.json": ("data.library",),
}

SELDOM: dict[str, tuple[str, ...]] = {
    "clojure.core": (
        "core.files",
        "core.sorted",
        "core.classes",
        "core.records",
        ".interpreter.builtins.read_forms",
        ".interpreter.builtins.vars_and_namespaces",
        ".interpreter.builtins.dot_forms",
        ".interpreter.builtins.multimethods",
        "core.protocols",
        ".interpreter.builtins.protocols_and_records",
    ),
    "lambeth.core": (".interpreter.builtins.differential_equations",),
    "lambeth.data": (".interpreter.builtins.read_forms",),
    "anglican.runtime": (
        "distributions.specialised",
        ".interpreter.builtins.protocols_and_records",
    ),
}
"""Further modules, imported only for a name that no namespace in use has in its others."""

SESSION = ".interpreter.session"
"""It imports the modules that define the names which need the evaluator or the driver."""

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
