"""Message passing on the graph: expectation propagation and variational message passing.

`model` flattens a graph into terms, and lists the cases of its outermost gates. For each case,
`reading` turns each term into a factor: `recognition` matches it to one of the `rules`, with the
help of `forms`. A factor stands for all the passes of its plates at once. Beliefs are arrays of
natural parameters (`families`) kept in `pools`. `propagation` and `variational` each say what one
sweep is, and `schedule` repeats it until nothing moves. `scales` corrects for an uncertain scale,
and `marginals` describes the result.

To add a conjugate pair, add a line to `recognition.CONJUGATE`. To add any other factor, write its
`Rule` and a function in `recognition` that matches it.
"""
