"""Exact inference by weighted counting on decision diagrams.

`lowering` turns a graph's factors into a `Problem`: finite choices, and weights on them.
`diagram_builder` builds a `Diagram` a layer at a time, `weighted_counting` gets many marginals from
few diagrams, and `solver` is the `exact` algorithm.
"""
