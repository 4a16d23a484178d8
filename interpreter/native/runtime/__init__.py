"""What compiled programs call, written in the typed subset of Python."""

from . import (
    arithmetic,
    calls,
    dirichlets,
    distributions,
    gaussians,
    maps,
    memory,
    predicates,
    processes,
    reshaping,
    sequences,
    summaries,
    vectors,
    weighted,
    whole_sequences,
)

__all__ = [
    "arithmetic",
    "calls",
    "dirichlets",
    "distributions",
    "gaussians",
    "maps",
    "memory",
    "predicates",
    "processes",
    "reshaping",
    "sequences",
    "summaries",
    "vectors",
    "weighted",
    "whole_sequences",
]
