"""Moves of one choice, of two, of all the floats within one structure, and of the whole run."""

from __future__ import annotations

from ....stdlib.numeric import INF, exp, sqrt
from ..mcmc.step_sizes import adapted_step_size, whole_step
from .array_values import step_array
from .chain import (
    BY_EVIDENCE,
    FROM_PRIOR,
    GHOST,
    GIVEN,
    MOST_ITEMS,
    NEAR_USUAL,
    POSITIVE,
    RESTART,
    UNIT,
    Chain,
    Held,
)
from .choices import from_walk, log_stretch, step_size_place, to_walk
from .matching import mix
from .replay import accept, consider, count_at, edit, find_at, has_same_shape, is_at, log_selection
from .shares import step_shares

WALK_SHARE = 0.75
_LONGEST_LOG_STEP = 6.0
FEW_LABELS = 5
"""An integer that has more values than this may take steps too."""
STRUCTURES, SNAPSHOTS, LARGEST_BLOCK = 32, 32, 32
"""The archive holds so many snapshots of so many floats, for each hash of a structure."""


def guide_sometimes(chain: Chain) -> None:
    chain.guidance = NEAR_USUAL if chain.source.uniform() < 0.5 else FROM_PRIOR


def draw_step(chain: Chain, site: int) -> float:
    """The choices at one site differ in scale, so its steps do too."""
    size = chain.step_sizes[step_size_place(chain, site)]
    return size * exp(0.7 * chain.source.normal()) * chain.source.normal()


def adapt_step(chain: Chain, site: int, moved: bool) -> None:
    if chain.is_adapting:
        place = step_size_place(chain, site)
        # While the power rises, the best size keeps changing.
        tries = min(chain.step_tries[place], 300.0 if chain.sweeps < chain.annealing else INF)
        chain.step_sizes[place] = adapted_step_size(chain.step_sizes[place], moved, tries)
        chain.step_tries[place] = tries + 1.0


def step_value(
    chain: Chain, pause: Held, site: int, value: Held, step: float
) -> tuple[Held, float]:
    """A value near another and the log Jacobian of the step, which is -inf if there is none."""
    if chain.is_compound(value):
        if 0 < chain.count_shares(pause) <= MOST_ITEMS:
            return step_shares(chain, value, step)
        moved = chain.call_on_law(step_array, pause, value, chain.from_float(step))
        return moved, 0.0 if chain.is_compound(moved) else -INF
    if not chain.can_step(pause, value):
        return value, -INF
    if chain.is_int(value):
        return chain.from_int(chain.int_of(value) + whole_step(max(min(step, 1e12), -1e12))), 0.0
    position = to_walk(chain, site, value)
    is_bounded = (chain.supports[site] == POSITIVE) | (chain.supports[site] == UNIT)
    moved = from_walk(chain, site, position + step)
    if not abs(to_walk(chain, site, moved)) < INF or is_bounded & (abs(step) > _LONGEST_LOG_STEP):
        return value, -INF
    stretch = log_stretch(chain, site, position + step) - log_stretch(chain, site, position)
    return moved, stretch


def move_one(chain: Chain, site: int) -> bool:
    """Step one of a site's choices, or draw it again."""
    source, count = chain.source, count_at(chain, site, 0, chain.count)
    chain.work += chain.count / 32
    if count == 0:
        return False
    at = find_at(chain, site, source.below(count))
    pause, old = chain.pauses[at], chain.values[at]
    labels = chain.count_labels(pause)
    walks = source.uniform() < (WALK_SHARE if labels == 0 else 0.5 if labels > FEW_LABELS else 0.0)
    value, correction = old, 0.0
    if walks:
        value, correction = step_value(chain, pause, site, old, draw_step(chain, site))
    elif labels > 1 and source.uniform() < 0.5:
        value = chain.label_at(pause, source.below(labels))
    else:
        value, chain.redrawn = chain.draw(pause), at
    if correction == -INF or chain.is_same(value, old):
        return False
    edit(chain, at, value)
    guide_sometimes(chain)
    if source.uniform() < 0.5:
        chain.matching = BY_EVIDENCE
    log_ratio = chain.replay(at) + correction
    moved = log_ratio > -INF and consider(chain, log_ratio + log_selection(chain, site, count))
    if walks:
        adapt_step(chain, site, moved)
    return moved


def move_pair(chain: Chain, site: int) -> bool:
    """Exchange the values of two of a site's choices, or step two numbers with their sum held."""
    source, count = chain.source, count_at(chain, site, 0, chain.count)
    chain.work += chain.count / 32
    if count < 2:
        return False
    ordinal = source.below(count)
    apart = 1 if source.uniform() < 0.5 else 1 + source.below(count - 1)
    one, other = find_at(chain, site, ordinal), find_at(chain, site, (ordinal + apart) % count)
    first, second = chain.values[other], chain.values[one]
    labels = chain.count_labels(chain.pauses[one])
    if not chain.has_same_family(chain.pauses[one], chain.pauses[other]):
        return False
    if chain.is_float(first) & chain.is_float(second) and source.uniform() < 0.7:
        step, x, y = draw_step(chain, site), chain.float_of(second), chain.float_of(first)
        step *= 0.5 * (x + y) if chain.supports[site] == POSITIVE else 1.0
        step *= 0.2 if chain.supports[site] == UNIT else 1.0
        first, second = chain.from_float(x + step), chain.from_float(y - step)
    elif chain.is_int(first) & chain.is_int(second) & (labels == 0) and source.uniform() < 0.8:
        whole = whole_step(3.0 * exp(source.normal()) * source.normal())
        first = chain.from_int(chain.int_of(chain.values[one]) + whole)
        second = chain.from_int(chain.int_of(chain.values[other]) - whole)
    elif chain.is_same(first, second):
        return False
    edit(chain, one, first)
    edit(chain, other, second)
    log_ratio = chain.replay(min(one, other))
    # Choices at one address keep their order, whatever comes between them.
    is_ordered = chain.is_in_step | (chain.addresses[one] == chain.addresses[other])
    is_whole = (chain.drawn == 0) & (chain.dropped == 0)
    return log_ratio > -INF and is_ordered and is_whole and consider(chain, log_ratio)


def trade(chain: Chain, sites: int) -> bool:
    """Step two of an item's whole numbers against each other, such as a start and a duration.
    Their sites are packed into one number."""
    source, site, other_site = chain.source, sites // chain.site_count, sites % chain.site_count
    count = count_at(chain, site, 0, chain.count)
    chain.work += chain.count / 16
    if (count == 0) | (count != count_at(chain, other_site, 0, chain.count)):
        return False
    item = source.below(count)
    one, other = find_at(chain, site, item), find_at(chain, other_site, item)
    if not (chain.is_int(chain.values[one]) & chain.is_int(chain.values[other])):
        return False
    step = whole_step(max(min(draw_step(chain, site), 1e12), -1e12))
    edit(chain, one, chain.from_int(chain.int_of(chain.values[one]) + step))
    edit(chain, other, chain.from_int(chain.int_of(chain.values[other]) - step))
    return _consider_in_place(chain, min(one, other), 0.0)


def move_column(chain: Chain, site: int) -> bool:
    """Give all a site's floats one step. Weights that are normalised have a total that only their
    prior sees, and that would hold their number back."""
    count, first, jacobian = count_at(chain, site, 0, chain.count), -1, 0.0
    if count < 2:
        return False
    is_logged = chain.supports[site] == POSITIVE
    step = 1.7 * chain.source.normal() if is_logged else draw_step(chain, site)
    for at in range(chain.count):
        if is_at(chain, at, site):
            value, stretch = chain.values[at], -INF
            if chain.is_float(value):
                value, stretch = step_value(
                    chain, chain.pauses[at], site, value, step / sqrt(count)
                )
            first, jacobian = at if first < 0 else first, jacobian + stretch
            edit(chain, at, value)
    return jacobian > -INF and _consider_in_place(chain, first, jacobian)


def _consider_in_place(chain: Chain, first: int, correction: float) -> bool:
    log_ratio = chain.replay(first) + correction
    return log_ratio > -INF and has_same_shape(chain) and consider(chain, log_ratio)


def _list_block(chain: Chain) -> tuple[int, int]:
    """Put the run's first floats in `customers`. Returns their number and their sites' hash."""
    size, key = 0, 0
    for at in range(chain.count):
        if (chain.roles[at] <= GHOST) & (size < LARGEST_BLOCK) and chain.is_float(chain.values[at]):
            chain.customers[size], key = at, mix(key, chain.sites[at])
            size += 1
    return size, (mix(key, 0) >> 24) % STRUCTURES


def remember_floats(chain: Chain) -> None:
    """Learn where each site's floats lie, and keep a snapshot of them for their structure."""
    for at in range(chain.count):
        site = chain.sites[at]
        if chain.roles[at] <= GHOST and chain.is_float(chain.values[at]):
            offset = to_walk(chain, site, chain.values[at]) - chain.means[site]
            if abs(offset) < 1e100:
                chain.sightings[site] += 1.0
                rate = min(4.0 / (3.0 + chain.sightings[site]), 1.0)
                chain.means[site] += rate * offset
                chain.variances[site] += rate * offset * offset
                chain.variances[site] *= 1.0 - rate
    size, structure = _list_block(chain)
    seen = chain.archived[structure]
    if seen < SNAPSHOTS or chain.source.uniform() < 4.0 * SNAPSHOTS / seen:
        row = structure * SNAPSHOTS + (seen if seen < SNAPSHOTS else chain.source.below(SNAPSHOTS))
        for place in range(size):
            at = chain.customers[place]
            position = to_walk(chain, chain.sites[at], chain.values[at])
            chain.archive[row * LARGEST_BLOCK + place] = position
    chain.archived[structure] += 1


def move_jointly(chain: Chain, _: int) -> bool:
    """Step the floats along the gap between two snapshots of runs with the same structure (ter
    Braak and Vrugt, 2008)."""
    source = chain.source
    size, structure = _list_block(chain)
    seen = min(chain.archived[structure], SNAPSHOTS)
    chain.work += chain.count / 32
    if (size < 2) | (seen < 4):
        return False
    row = source.below(seen)
    one = (structure * SNAPSHOTS + row) * LARGEST_BLOCK
    other = (structure * SNAPSHOTS + (row + 1 + source.below(seen - 1)) % seen) * LARGEST_BLOCK
    scale, jacobian = 1.2 * exp(0.7 * source.normal()) / sqrt(size), 0.0
    for place in range(size):
        at = chain.customers[place]
        step = scale * (chain.archive[one + place] - chain.archive[other + place])
        value, stretch = step_value(
            chain, chain.pauses[at], chain.sites[at], chain.values[at], step
        )
        if stretch == -INF and chain.can_step(chain.pauses[at], chain.values[at]):
            return False
        jacobian += 0.0 if stretch == -INF else stretch
        edit(chain, at, value)
    return _consider_in_place(chain, chain.customers[0], jacobian)


def _replay_afresh(chain: Chain) -> float:
    for at in range(chain.count):
        chain.skipped[at] = chain.stamp
    return chain.replay(RESTART)


def redraw(chain: Chain, only_collapsed: int) -> bool:
    """Propose a run from the prior, or this one with its collapsed choices drawn again."""
    return consider(chain, chain.replay(0) if only_collapsed else _replay_afresh(chain))


def seek(chain: Chain, tries: int) -> bool:
    """Take the first of so many runs from the prior that has any weight."""
    chain.failure = chain.nothing
    for _ in range(tries):
        if _replay_afresh(chain) > -INF:
            return accept(chain)
    return False


def refresh(chain: Chain, keeps_collapsed: int) -> bool:
    """Work out again the weights of the collapsed choices, as a new power needs."""
    chain.keeps_collapsed = keeps_collapsed != 0
    return chain.replay(0) > -INF and accept(chain)


def follow(chain: Chain, count: int) -> bool:
    """Take the run whose first choices are so many of `wanted`."""
    chain.matching, chain.last_edit = GIVEN, count - 1
    return chain.replay(RESTART) > -INF and accept(chain)


def probe(chain: Chain, _: int) -> bool:
    """Whether the run's weight stays the same when its collapsed choices are drawn again."""
    return abs(chain.replay(0)) < 1e-7 and chain.drawn == 0
