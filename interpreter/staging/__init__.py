"""From a query's core tree to its graph, by partial evaluation.

`stager` walks the tree, in a `context` that knows the path through random branches.
`branch_merging` joins the values of a branch's arms. `loops` makes plates, from the guesses in
`induction_variables`, and `recurrences` simplifies them. `linear_recursion` turns a recursion into
loops. `primitives` calls built-in functions, by their own source or by the `rules`.
`deferred_faults` puts off the faults of lazy items.
"""

from .rules import (
    arithmetic,
    collections,
    decompositions,
    differential_equations,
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
    "differential_equations",
    "distributions",
    "matrices",
    "predicates",
    "sequences",
    "stage",
]
