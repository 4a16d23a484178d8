"""From a query's core tree to its graph, by partial evaluation.

`stager` walks the tree, in a `context` that knows the path through random branches. `merging`
joins the values of a branch's arms. `loops` makes plates, from `guesses` at how their state
changes, and `scans` simplifies them. `primitives` calls built-in functions, for which the other
modules register rules. `laziness` puts off the faults of lazy items.
"""

from .rules import (
    arithmetic,
    collections,
    decompositions,
    distributions,
    matrices,
    predicates,
    sequences,
)
from .stager import stage

__all__ = [
    "arithmetic",
    "collections",
    "decompositions",
    "distributions",
    "matrices",
    "predicates",
    "sequences",
    "stage",
]
