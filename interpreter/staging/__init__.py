"""From a query's core tree to its graph, by partial evaluation.

`query_staging` sets the budget. `stager` walks the tree, in a `context` that knows the path through
random branches. `branch_merging` joins the values of a branch's arms. `loops` writes a loop out
unless `plate_search` makes it a plate, from the guesses in `induction_variables`, and `recurrences`
simplifies them. `linear_recursion` turns a recursion into loops. `primitives` calls built-in
functions, by their own source or by the `rules`. `deferred_faults` puts off the faults of lazy
items.
"""

from .query_staging import stage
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
