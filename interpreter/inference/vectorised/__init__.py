"""Enumeration of nested queries, with all their runs at once in arrays.

Each run is a lane, and a variable that differs between lanes is a `Column`. A choice multiplies the
lanes, and a condition drops some. An inner query is entered once for all the different arguments
that the lanes hold, so the work in Python follows the program's length and not its number of runs.
"""
