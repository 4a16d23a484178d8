"""What a chain holds for the sweeps that work on a surrogate of the program."""

from __future__ import annotations

from typing import Any, TypeAlias

Held: TypeAlias = Any
"""A value or a paused run, as the engine holds it."""


class SurrogateFields:
    """Machine code reads these annotations too."""

    # The surrogate of a mixture.
    customer_count: int
    table_count: int
    table_width: int
    observes_each: int
    """How many observations each item has, if they do not follow its label."""
    offsets: list[int]
    dishes: list[Held]
    old_dishes: list[Held]
    dish_pauses: list[Held]
    table_order: list[int]
    table_weights: list[float]
    table_priors: list[float]
    table_fits: list[float]
    table_steps: list[float]
    spares: list[int]
    item_logs: list[float]
    likelihoods: list[float]
    shifts: list[float]
    tape: list[float]
    first_entry: int
    """That of the first customer, or of the choice of a finite mixture's size."""
    dish_sites: list[int]

    # The prior of its partition, which `partitions.py` describes.
    discount: float
    strength: float
    is_finite: bool
    is_lazy: bool
    """Whether a component has no dish until an item picks it, so that only those are tables."""
    component_count: int
    components: list[int]
    """The number that the program gives each table."""
    label_site: int
    shares_site: int
    table_shares: Held
    copies: int
    """How many components have the dish in a run that scores just one."""
    size_logs: list[float]
    table_logs: list[float]

    # Its sufficient statistics, which `dishes.py` describes.
    basis_size: int
    basis: list[int]
    basis_reach: int
    loadings: list[float]
    """For each item of the basis, its coefficient in each item's log likelihood."""
    basis_logs: list[float]
    basis_totals: list[float]
    """For each table, the total of its items' loadings at the present power."""
    rounds: int
    """How often a sweep reseats the items and moves the dishes by them."""
    may_be_conjugate: bool
    is_conjugate: bool
    basis_constants: list[float]
    slopes: list[float]

    # That of a franchise, whose upper restaurant is the index set.
    is_franchise: bool
    lower_site: int
    branching: int
    branches: list[int]
    branch_counts: list[float]
    orders: list[int]
    order_count: int
    order_counts: list[float]
    popularities: list[float]
    concentrations: list[float]

    # The surrogate of a relational model. Its links' first and second ends are its two sides.
    block_site: int
    side_sets: list[int]
    side_sizes: list[int]
    is_symmetric: bool
    seats: list[int]
    link_count: int
    link_codes: list[int]
    link_ends: list[int]
    link_slopes: list[float]
    link_starts: list[int]
    own_links: list[int]
    """Each customer's links, which begin at that customer's place in `link_starts`."""
    prior_slopes: list[float]
    block_totals: list[float]
    """Of each block, the totals of its links' two slopes, and their number."""
    block_values: list[float]

    # That of a buffet, whose sides are rows and columns, and whose `seats` are its rows' counts.
    count_site: int
    flip_site: int
    flips: list[int]
    takings: list[int]
    feature_evidence: float
