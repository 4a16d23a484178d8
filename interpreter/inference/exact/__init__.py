"""Exact inference and bit blasting, by weighted counting on decision diagrams.

    lowering, chains, integers   a graph as a `Problem`: finite choices, and weights on them
    variables                    which values a diagram remembers
    compilation, tables          building a `Diagram` a layer at a time, within a `Budget`
    counting                     many marginals from few diagrams
    parts, drawing, faults       results, draws and errors
    finite                       the `exact` algorithm

Bit blasting makes a `Problem` of a hybrid program, at more and more bits:

    ranges, grids, fitting       each continuous choice's window and cells
    standardising                normal choices that are too narrow for cells
    cells, rounding              comparisons and sums of numbers that stand for cells
    coins, digits                numbers as one coin for each bit
    blasting, levels             one problem, and the figures that its count gives
    convergence, histogram       their limit and its error, and a continuous part's posterior
    bitblast                     the `bitblast` algorithm
"""
