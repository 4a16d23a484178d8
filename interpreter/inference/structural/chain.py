"""The state that kernels move, and the operations that each engine supplies for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ....stdlib.random import Source
from .surrogate_fields import Held as Held
from .surrogate_fields import SurrogateFields

if TYPE_CHECKING:
    from ..tempering.ladder import Ladder

RESTART = -1
FREE, GHOST, COLLAPSED, SHADOW, END = range(5)
"""The roles of entries. A GHOST is a `mem` choice that was met while trying a label, and a SHADOW
is that choice when the run itself meets it. Only the first two roles are kept or moved."""
LINE, POSITIVE, UNIT, COUNTS = range(4)
"""Where a site's numbers lie."""
SUMMED, CONJUGATE = 1, 2
"""The ways to collapse a site."""
IN_ORDER, BY_EVIDENCE, BY_INDEX, GIVEN = range(4)
"""The ways to match a new run's choices with the old run's. `matching.py` describes them."""
FROM_PRIOR, NEAR_USUAL, NEAR_PARENT, NEAR_RECALLED = range(4)
"""The ways to propose a float that has no match."""
PLAIN, STRIDED, SQUARE, FOLLOWING, IN_PASSES, MEMOISED, LABEL, SHARES = range(8)
"""How a site's choices belong to the items of an index set. `index_sets.py` describes them."""
REDRAW, SINGLE, PAIR, JOINT, RESIZE, RESEAT, SPLIT, SEAT_ALL, STEP_TABLES, TREE, SHIFT = range(11)
COLUMN, REFRESH, FOLLOW, PROBE, SEEK, FIND_LINKS, SEAT_RELATED, MOVE_FEATURES = range(11, 19)
ASSIGN_ALL, TRY_DISH, TRADE = range(19, 22)
"""The kernels, in the order of `sweeps.KERNELS`."""
MOST_ITEMS = 4096
RECALLED_ITEMS, RECALLED_FLOATS = 64, 12
"""So many floats are kept of so many of the items that a collection had during burn-in."""
MOST_LABELS = 128
MOST_ARGUMENTS = 6


class ChainFields(SurrogateFields):
    """All that a chain holds. Machine code reads these annotations for its layout."""

    # The entries of runs. The present run starts at 0, a proposal at `room`, and each replica of a
    # ladder at a later multiple. A run's last entry is its END.
    room: int
    count: int
    pauses: list[Held]
    values: list[Held]
    addresses: list[int]
    sites: list[int]
    roles: list[int]
    hits: list[int]
    """The point masses that the run has observed so far."""
    weights: list[float]
    """What it observed since the last entry."""
    scores: list[float]
    surpluses: list[float]
    """Of a collapsed choice, its log prior density less that of its proposal."""
    power: float
    """The power of the likelihood."""
    weighed_power: float
    """That for which the surpluses were worked out."""

    # A move's edits. An entry of the present run is marked by giving it the move's `stamp`.
    stamp: int
    edited: list[int]
    wanted: list[Held]
    skipped: list[int]
    kept: list[int]
    last_edit: int
    redrawn: int
    """An entry whose new value was drawn from its own distribution."""
    imposed: int
    """An entry whose new value is a vector of another length."""
    planted: list[Held]
    planted_stamps: list[int]
    unplanted: int
    """For a site with the stamp, the value of its first unmatched choice; and how many are left."""
    order: list[int]
    is_reordered: bool
    matching: int
    guidance: int
    spread: float
    keeps_collapsed: bool

    # A replay. Its entries from `first` to `made` would replace those from `first` to `stop`.
    first: int
    made: int
    stop: int
    cursor: int
    is_in_step: bool
    log_ratio: float
    chosen_hits: int
    drawn: int
    dropped: int
    failure: Held
    ghosts: list[int]
    ghost_count: int
    visits: list[int]
    visit: int
    label_logs: list[float]

    # The table of unmatched entries, and each entry's coordinates.
    slot_mask: int
    slot_stamps: list[int]
    slot_keys: list[int]
    slot_firsts: list[int]
    slot_heads: list[int]
    slot_lasts: list[int]
    links: list[int]
    ordinals: list[int]
    segments: list[int]
    segment: int
    tallies: list[int]
    arguments: list[int]

    # A subtree that is left out of the matching.
    has_hole: bool
    node: Held
    node_site: int
    child: Held
    children: int
    branch: int

    # What is known of each site. Site 0 stands for all that no example met.
    site_count: int
    supports: list[int]
    collapses: list[int]
    centres: list[float]
    spreads: list[float]
    """Where a site's floats lay in the examples."""
    means: list[float]
    variances: list[float]
    sightings: list[float]
    """Where they have lain during burn-in, on the scale on which they walk."""
    lowest_scores: list[float]
    """The lowest log prior density that any sweep has begun with, or 0."""
    step_sizes: list[float]
    step_tries: list[float]
    """For each rung and site."""
    archive: list[float]
    archived: list[int]
    is_seated: list[int]
    """Whether a site's choices stand for the draws of a Dirichlet process."""
    has_atoms: bool
    rejoins: bool
    has_collapsed: bool
    evidence_cost: float

    # The index sets, and for each of them a row with a place for each site.
    controls: list[int]
    leaders: list[int]
    extras: list[int]
    other_extras: list[int]
    groups: list[int]
    rules: list[int]
    widths: list[int]
    maps: list[int]
    masks: list[int]
    bases: list[int]
    recalled: list[float]
    recalled_counts: list[int]
    recalled_at: int
    """Where the floats of the item begin that a newborn is proposed near."""
    guided: int
    """How many unmatched floats have been met."""
    coin_wins: list[float]
    coin_tries: list[float]
    tosses: list[int]
    toss_count: int

    # A renumbering of one index set. Each of its two maps has `MOST_ITEMS` places.
    index_set: int
    row: int
    growth: int
    origins: list[int]
    sizes: list[int]
    """The old size, the item that dies, and the parent of the item that comes or goes."""
    deaths: list[int]
    parents: list[int]
    parted_stamps: list[int]
    """Marks the sites whose values a parent and a newborn part between them."""
    strides: list[int]
    customers: list[int]
    labels: list[int]
    numbers: list[int]
    portions: list[float]
    """The shares of a Dirichlet draw that is being changed."""

    # The moves of a sweep, and how far the sweep has come.
    kernels: list[int]
    subjects: list[int]
    shares: list[float]
    rates: list[float]
    costs: list[float]
    tries: list[float]
    successes: list[float]
    sweep_length: float
    is_adapting: bool
    annealing: int
    """The power rises to 1 over so many first sweeps."""
    work: float
    total_work: float
    """The work of the last move and of all, counted in choices."""
    sweeps: int
    moves: int
    rung: int
    move: int
    left: int
    replica_counts: list[int]
    replica_powers: list[float]

    # The draws that are being made.
    thin: int
    taken: int
    draw_count: int
    outcomes: list[Held]
    log_joints: list[float]
    marks: list[int]
    marked: int
    stops: list[int]
    histories: list[Held]
    written: int
    log_joint: float
    best: float
    best_ends: list[Held]

    # The lengths that arrays must be given before a kernel can go on.
    needed_room: int
    needed_logs: int
    needed_histories: int


class Chain(ChainFields):
    """An engine's operations on paused runs and values. A `pause` stands for its distribution."""

    source: Source
    nothing: Held

    def start(self) -> Held:
        raise NotImplementedError

    def resume(self, pause: Held, value: Held) -> Held:
        raise NotImplementedError

    def is_seating(self, pause: Held) -> bool:
        """Whether a choice is of a table that stands for a draw of a Dirichlet process."""
        raise NotImplementedError

    def atom_at(self, pause: Held, table: Held) -> Held:
        """What such a draw is at a table that is not new."""
        raise NotImplementedError

    def has_ended(self, pause: Held) -> bool:
        raise NotImplementedError

    def outcome_of(self, end: Held) -> Held:
        raise NotImplementedError

    def weight_of(self, pause: Held) -> float:
        raise NotImplementedError

    def hits_of(self, pause: Held, earlier: int) -> int:
        """The point masses that a run has observed, given those at its last pause."""
        raise NotImplementedError

    def address_of(self, pause: Held) -> int:
        raise NotImplementedError

    def site_of(self, pause: Held) -> int:
        raise NotImplementedError

    def is_memoised(self, pause: Held) -> bool:
        raise NotImplementedError

    def read_arguments(self, pause: Held) -> int:
        """Put the leaves of a `mem` call's arguments in `arguments`, and count them. One that is
        not a natural number is given as a negative hash."""
        raise NotImplementedError

    def is_within(self, pause: Held, node: Held) -> bool:
        """Whether a pause comes before the return of the call that another is in."""
        raise NotImplementedError

    def has_same_state(self, pause: Held, other: Held) -> bool:
        raise NotImplementedError

    def has_same_law(self, pause: Held, other: Held) -> bool:
        raise NotImplementedError

    def has_same_family(self, pause: Held, other: Held) -> bool:
        raise NotImplementedError

    def draw(self, pause: Held) -> Held:
        raise NotImplementedError

    def score(self, pause: Held, value: Held) -> float:
        raise NotImplementedError

    def count_hits(self, pause: Held, value: Held) -> int:
        """The point masses that a value hits, once it has been scored."""
        raise NotImplementedError

    def has_density(self, pause: Held) -> bool:
        """Whether a distribution is surely one of floats with no point masses."""
        raise NotImplementedError

    def can_step(self, pause: Held, value: Held) -> bool:
        """Whether a value is a number that can take a random-walk step."""
        raise NotImplementedError

    def count_labels(self, pause: Held) -> int:
        """How many values a distribution lists, or 0."""
        raise NotImplementedError

    def label_at(self, pause: Held, place: int) -> Held:
        raise NotImplementedError

    def count_shares(self, pause: Held) -> int:
        """The size of a Dirichlet distribution, or 0 for any other."""
        raise NotImplementedError

    def read_shares(self, value: Held) -> int:
        """Put a Dirichlet draw in `portions` and return its length, or 0 if there is no room."""
        raise NotImplementedError

    def from_shares(self, count: int) -> Held:
        """A vector of the first so many `portions`."""
        raise NotImplementedError

    def is_float(self, value: Held) -> bool:
        raise NotImplementedError

    def is_int(self, value: Held) -> bool:
        raise NotImplementedError

    def is_compound(self, value: Held) -> bool:
        raise NotImplementedError

    def is_same(self, value: Held, other: Held) -> bool:
        """Whether two values are surely the same."""
        raise NotImplementedError

    def float_of(self, value: Held) -> float:
        raise NotImplementedError

    def int_of(self, value: Held) -> int:
        raise NotImplementedError

    def from_float(self, number: float) -> Held:
        raise NotImplementedError

    def from_int(self, number: int) -> Held:
        raise NotImplementedError

    def call_on_law(self, function: Any, pause: Held, value: Held, other: Held) -> Held:
        """The value of a Python function of a distribution and two values."""
        raise NotImplementedError

    def start_tape(self) -> None:
        """Write the weight of each observation to `tape`, for as long as there is room."""
        raise NotImplementedError

    def stop_tape(self) -> int:
        """Stop that, and return how many were written."""
        raise NotImplementedError

    def checkpoint(self) -> None:
        """Begin work that is done again from here if memory or an array runs out."""
        raise NotImplementedError

    def mark_memory(self) -> int:
        raise NotImplementedError

    def free_memory(self, mark: int) -> None:
        raise NotImplementedError

    def grow(self) -> None:
        """Leave for arrays of the lengths that are `needed`."""
        raise NotImplementedError

    def replay(self, first: int) -> float:
        """`replay.replay`, which is compiled just once."""
        raise NotImplementedError

    def run_kernel(self, kernel: int, subject: int) -> bool:
        raise NotImplementedError

    # Only Python calls the rest.

    def perform(self, kernel: int, subject: int = 0) -> bool:
        """Run one kernel."""
        raise NotImplementedError

    def take_sweeps(self, ladder: Ladder) -> None:
        """`sweeps.take_sweeps`."""
        raise NotImplementedError
