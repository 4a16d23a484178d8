"""Bit blasting: exact inference on continuous choices that are cut into ever finer cells.

`discretisation` makes one finite problem from the `grids`, and `refinement` is the algorithm.
"""
