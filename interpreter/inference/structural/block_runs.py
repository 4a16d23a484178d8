"""Runs of a relational or feature model in which each block, or pair of tables, is given its float.

A link is an observation that depends on the block of two customers. They sit in one restaurant, or
one in each of two. A few such runs show whose each link is, and what it says of its block's float.
In a buffet a block is a feature and a column of the data, and its float is a weight.
"""

from __future__ import annotations

from ....stdlib.numeric import INF, lgamma, log, log1p
from .chain import LINE, POSITIVE, Chain, Held
from .choices import add_entry
from .renumbering import select_index_set
from .replay import begin_run, edit
from .reseating import read_seating

WIDTH = 64
"""The most tables that a restaurant may have here."""
SERVED, PROBED = -1, -2
"""A run's floats are `block_values`, or all at a probe, or else spell a bit of their codes."""
UNLINKED = -1
NO_BUFFET = -2
"""In place of the sites of a buffet's counts and flips."""


def read_restaurant(chain: Chain, side: int) -> int:
    """Read the seating of the links' first or second ends, and return the number of its tables."""
    select_index_set(chain, chain.side_sets[side])
    return read_seating(chain, 0, chain.count, chain.groups[chain.index_set])


def statistics_of(chain: Chain, x: float) -> tuple[float, float]:
    """The two numbers in which a conjugate log density is linear."""
    support = chain.supports[chain.block_site]
    if support == LINE:
        return x, x * x
    return log(x), x if support == POSITIVE else log1p(-x)


def probe_at(chain: Chain, probe: int) -> float:
    """None is round, since a program may fail at such a value."""
    step = 0.213 + 0.307 * probe
    return step if chain.supports[chain.block_site] > POSITIVE else 3.0 * step


def fit_slopes(chain: Chain, y0: float, y1: float, y2: float) -> tuple[float, float]:
    """A log density's slopes in the two statistics, from its values at the probes."""
    s0, t0 = statistics_of(chain, probe_at(chain, 0))
    s1, t1 = statistics_of(chain, probe_at(chain, 1))
    s2, t2 = statistics_of(chain, probe_at(chain, 2))
    determinant = (s1 - s0) * (t2 - t0) - (s2 - s0) * (t1 - t0)
    first = (y1 - y0) * (t2 - t0) - (y2 - y0) * (t1 - t0)
    return first / determinant, ((y2 - y0) * (s1 - s0) - (y1 - y0) * (s2 - s0)) / determinant


def log_mass(chain: Chain, first: float, second: float) -> float:
    """The log integral, up to a constant, of the prior's density with these slopes added."""
    first, second = first + chain.prior_slopes[0], second + chain.prior_slopes[1]
    if chain.supports[chain.block_site] == LINE:
        return -0.25 * first * first / second - 0.5 * log(-second)
    if chain.supports[chain.block_site] == POSITIVE:
        return lgamma(first + 1.0) - (first + 1.0) * log(-second)
    return lgamma(first + 1.0) + lgamma(second + 1.0) - lgamma(first + second + 2.0)


def _fit_prior(chain: Chain) -> bool:
    """Put in `prior_slopes` the floats' two slopes, their log mass, and its log constant."""
    logs = chain.label_logs
    first, second = fit_slopes(chain, logs[0], logs[1], logs[2])
    s, t = statistics_of(chain, probe_at(chain, 0))
    chain.prior_slopes[0], chain.prior_slopes[1] = first, second
    chain.prior_slopes[2] = log_mass(chain, 0.0, 0.0)
    chain.prior_slopes[3] = logs[0] - first * s - second * t
    return abs(chain.prior_slopes[2]) < INF


def tables_of(chain: Chain, pause: Held, ordinal: int, columns: int) -> tuple[int, int]:
    """Those of a block's float: the arguments of its `mem` call, or its place in a matrix."""
    if not chain.is_memoised(pause):
        return ordinal // columns, ordinal % columns
    arguments = chain.read_arguments(pause)
    if arguments == 1:
        return chain.arguments[0], ordinal % columns
    return chain.arguments[0] if arguments == 2 else -1, chain.arguments[1]


def _skip_given(chain: Chain, old: int) -> int:
    """The next entry of the present run whose value a run of blocks keeps or edits."""
    while (
        (chain.sites[old] == chain.block_site)
        | (chain.sites[old] == chain.count_site)
        | (chain.sites[old] == chain.flip_site)
    ):
        old += 1
    return old


def run_blocks(chain: Chain, way: int, probe: int, columns: int) -> Held:
    """Run with the edited seating and the other choices held, and return the end, or `nothing` if
    it went otherwise. A `SERVED` run is a proposal, and any other fills the tape."""
    begin_run(chain, 0)
    pause, old, ordinal, mark = chain.pauses[0], 0, 0, chain.mark_memory()
    counts, flips = 0, 0
    chain.work += chain.count + len(chain.tape)
    if way != SERVED:
        chain.start_tape()
    while not chain.has_ended(pause):
        site, value = chain.site_of(pause), chain.nothing
        if site == chain.block_site:
            row, column = tables_of(chain, pause, ordinal, columns)
            x, ordinal = probe_at(chain, probe), ordinal + 1
            if min(row, column) < 0 or ((way == SERVED) & (max(row, column) >= WIDTH)):
                return chain.nothing
            if way == SERVED:
                x = chain.block_values[row * WIDTH + column]
            elif way != PROBED:
                x = probe_at(chain, (row * columns + column + 1) >> way & 1)
            value = chain.from_float(x)
        elif (site == chain.count_site) & (counts < len(chain.seats)):
            value, counts = chain.from_int(chain.seats[counts]), counts + 1
        elif (site == chain.flip_site) & (flips < len(chain.flips)) and chain.count_labels(
            pause
        ) == 2:
            value, flips = chain.label_at(pause, chain.flips[flips]), flips + 1
        else:
            old = _skip_given(chain, old)
            if chain.sites[old] != site or not chain.has_same_family(pause, chain.pauses[old]):
                return chain.nothing
            value = chain.wanted[old] if chain.edited[old] == chain.stamp else chain.values[old]
            old += 1
        score = chain.score(pause, value)
        if not score > -INF:
            return chain.nothing
        if (way == PROBED) & (site == chain.block_site):
            chain.label_logs[probe] = score
        if way == SERVED:
            at = add_entry(chain, pause)
            chain.addresses[at], chain.sites[at] = chain.address_of(pause), site
            chain.values[at], chain.scores[at] = value, score
        pause = chain.resume(pause, value)
    if _skip_given(chain, old) != chain.count or not chain.weight_of(pause) > -INF:
        return chain.nothing
    if way != SERVED:
        chain.free_memory(mark)
    return pause


def _tape_run(chain: Chain, way: int, probe: int, columns: int) -> int:
    """The number of observations in a run, or 0 if it went otherwise."""
    has_run = not chain.is_same(run_blocks(chain, way, probe, columns), chain.nothing)
    count = chain.stop_tape()
    return count if has_run else 0


def weigh_links(chain: Chain, columns: int) -> bool:
    """Put each link's two slopes, at the present power, in `link_slopes`, and fit the prior."""
    slopes, count = chain.link_slopes, chain.link_count
    for probe in range(3):
        chain.label_logs[probe] = -INF
        if _tape_run(chain, PROBED, probe, columns) != count:
            return False
        if probe < 2:
            for link in range(count):
                slopes[2 * link + probe] = chain.tape[link]
    # The slopes are linear in the three weights, whose total is of no account.
    first0, second0 = fit_slopes(chain, chain.power, 0.0, 0.0)
    first1, second1 = fit_slopes(chain, 0.0, chain.power, 0.0)
    for link in range(count):
        y0, y1 = slopes[2 * link] - chain.tape[link], slopes[2 * link + 1] - chain.tape[link]
        slopes[2 * link] = y0 * first0 + y1 * first1
        slopes[2 * link + 1] = y0 * second0 + y1 * second1
    return _fit_prior(chain)


def find_links(chain: Chain, _: int) -> bool:
    """Seat everyone alone, and give each link in `link_codes` one more than its block's number."""
    blocks, columns = 1, 0
    for side in range(2):
        if read_restaurant(chain, side) == 0:
            return False
        columns = chain.side_sizes[side] = chain.customer_count
        blocks *= columns
        for customer in range(chain.extras[chain.index_set], columns):
            edit(chain, chain.customers[customer], chain.from_int(customer))
    chain.link_count = count = _tape_run(chain, PROBED, 0, columns)
    for link in range(count):
        chain.link_slopes[link], chain.link_codes[link] = chain.tape[link], 0
    bit = 0
    while (count > 0) & (blocks >> bit > 0):
        if _tape_run(chain, bit, 0, columns) != count:
            return False
        for link in range(count):
            chain.link_codes[link] += int(chain.tape[link] != chain.link_slopes[link]) << bit
        bit += 1
    return 0 < count < len(chain.tape)
