"""`rjmcmc`: kernels for open-ended programs, which are derived by experiment on their runs.

What an experiment finds only shapes a proposal. Every move is accepted by the density of a real run
of the program, so a wrong guess about its structure costs time and never accuracy.

The kernels are in the subset of Python that compiles, and see only a `Chain`. So one source runs
as machine code on the native engine, and under CPython on the trace engine.
"""
