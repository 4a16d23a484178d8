"""The value of each choice of a new run: kept from the present run, or else proposed."""

from __future__ import annotations

from ....stdlib.numeric import INF, LOG_SQRT_2PI, exp, log, log1p, sqrt
from .chain import (
    FREE,
    FROM_PRIOR,
    GHOST,
    NEAR_PARENT,
    NEAR_RECALLED,
    NEAR_USUAL,
    POSITIVE,
    RECALLED_FLOATS,
    UNIT,
    Chain,
    Held,
)
from .matching import DEAD_TO_PARENT, TO_PARENT, find_match, find_relative

GUIDED_SHARE = 0.88
"""How often a float that could be proposed near some value is, and not from its prior."""
_FEWEST_SIGHTINGS = 20
_DEEPEST_LEAP = 20.0
"""How far a proposed float's log prior density may lie below twice the lowest seen at its site."""


def add_entry(chain: Chain, pause: Held) -> int:
    """Make room for a new run's next choice, and return where it is."""
    if chain.made + 2 >= chain.room:
        chain.needed_room = chain.made + 3
        chain.grow()
    at = chain.room + chain.made
    earlier = chain.hits[at - 1] if chain.made > chain.first else 0
    if (chain.made == chain.first) & (chain.first > 0):
        earlier = chain.hits[chain.first - 1]
    chain.made += 1
    chain.pauses[at], chain.values[at], chain.roles[at] = pause, chain.nothing, FREE
    chain.weights[at], chain.hits[at] = chain.weight_of(pause), chain.hits_of(pause, earlier)
    chain.scores[at], chain.surpluses[at] = 0.0, 0.0
    return at


def step_size_place(chain: Chain, site: int) -> int:
    return chain.rung * chain.site_count + site


def to_walk(chain: Chain, site: int, value: Held) -> float:
    """A float on the scale on which it walks. It is NaN or infinite if it has no place there."""
    x, support = chain.float_of(value), chain.supports[site]
    return log(x) if support == POSITIVE else log(x) - log1p(-x) if support == UNIT else x


def from_walk(chain: Chain, site: int, position: float) -> Held:
    if chain.supports[site] == UNIT:
        return chain.from_float(1.0 / (1.0 + exp(-position)))
    return chain.from_float(exp(position) if chain.supports[site] == POSITIVE else position)


def log_stretch(chain: Chain, site: int, position: float) -> float:
    """The log of the slope of `from_walk`."""
    if chain.supports[site] == UNIT:
        return -abs(position) - 2.0 * log1p(exp(-abs(position)))
    return position if chain.supports[site] == POSITIVE else 0.0


def _guide(chain: Chain, at: int, way: int) -> tuple[float, float]:
    """The centre and width of the normal part of an unmatched float's proposal, or a width of 0."""
    site = chain.sites[at]
    if chain.guidance == NEAR_USUAL and chain.sightings[site] > _FEWEST_SIGHTINGS:
        return chain.means[site], sqrt(chain.variances[site])
    if (chain.guidance == NEAR_RECALLED) & (chain.guided < RECALLED_FLOATS):
        centre = chain.recalled[chain.recalled_at + chain.guided]
        chain.guided += 1
        if abs(centre) < INF:
            return centre, 0.6 * chain.spread * chain.step_sizes[step_size_place(chain, site)]
    if chain.guidance == NEAR_PARENT:
        parent = find_relative(chain, at, way)
        is_kept = parent >= 0 and (way == TO_PARENT or chain.kept[parent] == chain.stamp)
        if is_kept and chain.is_float(chain.values[parent]):
            centre = to_walk(chain, site, chain.values[parent])
            if abs(centre) < INF:
                return centre, chain.spread * chain.step_sizes[step_size_place(chain, site)]
    return 0.0, 0.0


def _log_preference(chain: Chain, at: int, centre: float, width: float) -> float:
    """The log of a float's density under a guided proposal, over its prior density."""
    position = to_walk(chain, chain.sites[at], chain.values[at])
    if not abs(position) < INF:
        return log(1.0 - GUIDED_SHARE)
    offset = (position - centre) / width
    odds = -0.5 * offset * offset - log(width) - LOG_SQRT_2PI - chain.scores[at]
    odds += log(GUIDED_SHARE / (1.0 - GUIDED_SHARE))
    odds -= log_stretch(chain, chain.sites[at], position)
    return log(1.0 - GUIDED_SHARE) + max(odds, 0.0) + log1p(exp(-abs(odds)))


def _is_wild(chain: Chain, at: int) -> bool:
    """Whether a proposed float is far deeper in its prior's tail than the chain has ever been. A
    program may fail there, as when a noise is too tiny for its matrix. The limit recedes as the
    chain nears it, so it cuts nothing off a posterior that lies in the tail."""
    limit = 2.0 * chain.lowest_scores[chain.sites[at]] - _DEEPEST_LEAP
    return chain.scores[at] < limit and chain.is_float(chain.values[at])


def note_lowest_scores(chain: Chain) -> None:
    for at in range(chain.count):
        site = chain.sites[at]
        chain.lowest_scores[site] = min(chain.lowest_scores[site], chain.scores[at])


def _propose(chain: Chain, at: int) -> None:
    pause, site = chain.pauses[at], chain.sites[at]
    if chain.planted_stamps[site] == chain.stamp and (
        chain.has_density(pause)
        if chain.is_float(chain.planted[site])
        else chain.can_step(pause, chain.planted[site]) and not chain.has_density(pause)
    ):
        chain.planted_stamps[site], chain.values[at] = 0, chain.planted[site]
        chain.scores[at], chain.unplanted = (
            chain.score(pause, chain.values[at]),
            chain.unplanted - 1,
        )
        chain.log_ratio += chain.scores[at]
        chain.scores[at] = -INF if _is_wild(chain, at) else chain.scores[at]
        return
    chain.drawn += 1
    chain.values[at] = chain.draw(pause)
    chain.scores[at] = chain.score(pause, chain.values[at])
    if chain.guidance != FROM_PRIOR and chain.has_density(pause):
        centre, width = _guide(chain, at, TO_PARENT)
        if width > 0.0:
            is_wild = False
            if chain.source.uniform() < GUIDED_SHARE:
                chain.values[at] = from_walk(chain, site, centre + width * chain.source.normal())
                chain.scores[at] = chain.score(pause, chain.values[at])
                # It may have rounded to an end of its support, where the density can be infinite.
                is_wild = _is_wild(chain, at) | (
                    not abs(to_walk(chain, site, chain.values[at])) < INF
                )
            chain.log_ratio -= _log_preference(chain, at, centre, width)
            chain.scores[at] = -INF if is_wild else chain.scores[at]


def weigh_dropped(chain: Chain) -> None:
    """Count the choices that the new run has dropped, and their proposals on the way back."""
    chain.guided = 0
    for old in range(chain.first, chain.stop):
        if (chain.roles[old] <= GHOST) & (chain.kept[old] != chain.stamp):
            chain.dropped += 1
            if chain.guidance != FROM_PRIOR and chain.has_density(chain.pauses[old]):
                centre, width = _guide(chain, old, DEAD_TO_PARENT)
                if width > 0.0:
                    chain.log_ratio += _log_preference(chain, old, centre, width)


def choose(chain: Chain, at: int) -> int:
    """Give an entry its value and score. Returns the entry that it keeps, or -1."""
    pause, old = chain.pauses[at], find_match(chain, at)
    if old < 0 or not (
        (old == chain.redrawn)
        | (old == chain.imposed)
        | chain.has_same_family(pause, chain.pauses[old])
    ):
        _propose(chain, at)
        return -1
    chain.kept[old], is_edited = chain.stamp, chain.edited[old] == chain.stamp
    chain.values[at] = value = chain.wanted[old] if is_edited else chain.values[old]
    if not is_edited and chain.has_same_law(pause, chain.pauses[old]):
        chain.scores[at] = chain.scores[old]
    elif old == chain.imposed and chain.count_shares(pause) != chain.read_shares(value):
        chain.scores[at] = -INF
    else:
        chain.scores[at] = chain.score(pause, value)
        if old != chain.redrawn:
            chain.log_ratio += chain.scores[at] - chain.scores[old]
            chain.chosen_hits += chain.count_hits(pause, value)
            chain.chosen_hits -= chain.count_hits(chain.pauses[old], chain.values[old])
            if is_edited and _is_wild(chain, at):
                chain.scores[at] = -INF
    return old
