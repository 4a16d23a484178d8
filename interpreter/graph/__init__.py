"""A query of bounded structure as a graph: `stage(query, argument)` gives one, or `Unsupported`.

A `Graph` is a list of `statements` in program order, over scalar expressions (`nodes`).

**Statements** are `Choice`, `Observation`, `Weighting`, `Check` and `Plate`. There are no branches:
each statement has a `guard`, the whole condition under which it happens, and values meet in
`select`. A choice among distributions of one family picks their parameters; among several
families it is a guarded statement for each. A choice or observation keeps its `Law`, so that
its structure can be read, and `densities` turns any law into nodes.

**Nodes** are pure and never fail, so they may be worked out in any order, hoisted or repeated.
There are five kinds: `Constant`, `Index` (a counter), `Read` (an entry of an array), `Apply`
(see `operations` and `simplification`) and `Sum`. The arrays are `Data`, `Choice` and `Recurrence`.
A node is in no plate; its `axes` say which counters it varies with. Keywords and other finite
values are ints.

**Loops.** A `Plate` runs its body for each value of an `Axis`, and a choice inside is an array
with an entry for each pass. Plates nest. A hidden Markov model is

    plate i < 100, sequential
        z[i] ~ Discrete(transitions[select(i == 0, 0, z[i + -1]), k] for k < 3)
        observe Family(Normal, means[z[i]], 1.0) = ys[i]
    result z[99]

Using a loop's output elsewhere puts another index in its counter's place, so group effects read
as `mu + tau * eta[group[row]]`. Adding up over a loop is a `Sum`. Only state that feeds on
itself, as in `h = 0.9 * h + x[i]`, is a `Recurrence`. A row that the data skip has a guard that is
`fixed`. Vectors and matrices are `NodeArray`s: an element, and the axes that it runs over.

**Tools.** Engines read `factors`, the graph as a flat list, and `faults` explains a run that fails.
`rewrite` walks and substitutes, and `evaluation` gives nodes' values by NumPy. `unroll` removes all
plates. `result_layout` says which arrays to record for a draw, and makes the value from them.
"""

from . import operations, simplification
from .statements import Graph

__all__ = ["Graph", "operations", "simplification"]
