"""Exact inference on recursive programs, by running each different call once.

`machine` runs the block IR from one choice or call to the next, and a `Chart` records which states
lead to which. `weighted_chart` reads the chart as equations in probabilities (Stuhlmüller and
Goodman 2012), and `lookahead` keeps out results that cannot match the data. `logic_chart` reads it
as Boolean formulas of remembered choices (Fierens et al. 2015). `solver` is `exact` on traces.
"""
