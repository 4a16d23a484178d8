"""Message passing on the graph: expectation propagation (`ep`) and variational messages (`vmp`).

`model` simplifies a graph's factors and lists the cases of its outermost gates. In each case,
`conjugacy` matches every term to one of the `rules`, for all the passes of its plates at once.
`beliefs` holds natural parameters, `schedule` repeats sweeps until nothing moves, and `marginals`
describes the result. A new kind of factor takes a `Rule` and a matcher in `conjugacy`.
"""
