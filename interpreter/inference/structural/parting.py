"""How a parent's numbers are parted with a newborn, and joined with those of the dead, so that the
two are together much like the one (Richardson and Green, 1997).

Each function edits the parent, and returns the log Jacobian less what the replay will not count.
"""

from __future__ import annotations

from ....stdlib.distributions.continuous import Normal
from ....stdlib.numeric import INF, LOG_2, log, sqrt
from .chain import COUNTS, POSITIVE, STRIDED, UNIT, Chain, Held
from .choices import step_size_place
from .renumbering import COUNTS_FROM_ONE, DIVIDES, FIRST_LAYOUT, PARTS, toss
from .replay import count_at, edit, find_at


def _is_column(chain: Chain, site: int) -> bool:
    """Whether each item has one choice at a site, which is kept."""
    place = chain.row + site
    is_single = (chain.rules[place] == STRIDED) & (chain.widths[place] == 1)
    return is_single & (chain.maps[place] == 0) & (chain.collapses[site] == 0)


def _is_divisible(chain: Chain, site: int) -> bool:
    return (chain.supports[site] == POSITIVE) | (chain.supports[site] == COUNTS)


def _plant(chain: Chain, site: int, value: Held) -> None:
    chain.planted[site], chain.planted_stamps[site] = value, chain.stamp
    chain.unplanted += 1


def _divide_count(chain: Chain, site: int, parent: int, dead: int) -> float:
    """Divide a whole number, such as a duration, which the program may count from 1."""
    if not (chain.is_int(chain.values[parent]) & chain.is_int(chain.values[dead])):
        return -INF
    whole, between = chain.int_of(chain.values[parent]), int(toss(chain, COUNTS_FROM_ONE))
    if chain.growth > 0:
        if whole < between:
            return -INF
        part = chain.source.below(whole - between + 1)
        _plant(chain, site, chain.from_int(part))
        edit(chain, parent, chain.from_int(whole - between - part))
        return log(whole - between + 1.0)
    part = chain.int_of(chain.values[dead])
    if min(whole, part) < 0 or not chain.can_step(chain.pauses[dead], chain.values[dead]):
        return -INF
    edit(chain, parent, chain.from_int(whole + between + part))
    return -log(whole + part + 1.0)


def _divide(chain: Chain, site: int, parent: int, dead: int) -> tuple[float, float]:
    """Divide a positive float, such as a weight or a gap, uniformly. Also gives the share that
    comes or goes."""
    whole, part = chain.float_of(chain.values[parent]), chain.float_of(chain.values[dead])
    if not min(whole, part) > 0.0:
        return -INF, 0.5
    if chain.growth < 0:
        edit(chain, parent, chain.from_float(whole + part))
        return -log(whole + part), part / (whole + part)
    share = chain.source.uniform()
    _plant(chain, site, chain.from_float(whole * share))
    edit(chain, parent, chain.from_float(whole * (1.0 - share)))
    return log(whole), share


def _part(chain: Chain, site: int, parent: int, dead: int, share: float) -> float:
    """Move two floats apart, keeping their sum, as for amplitudes, or else their weighted mean."""
    is_added, x = toss(chain, FIRST_LAYOUT + site), chain.float_of(chain.values[parent])
    width = chain.step_sizes[step_size_place(chain, site)]
    width = chain.spread * (max(width, sqrt(chain.variances[site])) if is_added else 2.0 * width)
    width *= 0.2 if chain.supports[site] == UNIT else 1.0  # Its steps are of log odds.
    if chain.growth > 0:
        gap = width * chain.source.normal()
        stayer = 0.5 * (x - gap) if is_added else x - share * gap
        _plant(chain, site, chain.from_float(stayer + gap))
        edit(chain, parent, chain.from_float(stayer))
    else:
        gap = chain.float_of(chain.values[dead]) - x
        edit(chain, parent, chain.from_float(2.0 * x + gap if is_added else x + share * gap))
    return -chain.growth * (Normal.density(gap, 0.0, width) + (LOG_2 if is_added else 0.0))


def _find_pair(chain: Chain, site: int, place: int) -> tuple[int, int]:
    """The entries of the parent and of the dead, or for a birth the parent's twice, or -1."""
    if count_at(chain, site, 0, chain.count) != chain.sizes[0]:
        return -1, -1
    parent = find_at(chain, site, chain.parents[0])
    dead = find_at(chain, site, place) if chain.growth < 0 else parent
    is_real = chain.has_density(chain.pauses[parent]) & chain.has_density(chain.pauses[dead])
    if is_real == (chain.supports[site] == COUNTS):
        return -1, -1
    chain.parted_stamps[site], chain.kept[dead] = chain.stamp, chain.stamp if dead != parent else 0
    return parent, dead


def part_values(chain: Chain, place: int) -> float:
    """Divide one positive number or none, and part all the other floats or none."""
    divided, found, share, total = -1, 0, 0.5, 0.0
    for site in range(chain.site_count):
        if _is_column(chain, site) & _is_divisible(chain, site):
            found += 1
            divided = site if chain.source.below(found) == 0 else divided
    if found > 0 and toss(chain, DIVIDES):
        parent, dead = _find_pair(chain, divided, place)
        if parent < 0:
            return -INF
        if chain.supports[divided] == COUNTS:
            total = _divide_count(chain, divided, parent, dead)
        else:
            total, share = _divide(chain, divided, parent, dead)
        total -= chain.scores[dead] if chain.growth < 0 else 0.0
    for site in range(chain.site_count if toss(chain, PARTS) else 0):
        if _is_column(chain, site) & (chain.sightings[site] > 0.0) and not _is_divisible(
            chain, site
        ):
            parent, dead = _find_pair(chain, site, place)
            if parent < 0:
                return -INF
            total += _part(chain, site, parent, dead, share)
            total -= chain.scores[dead] if chain.growth < 0 else 0.0
    return total


def has_parted_columns(chain: Chain) -> bool:
    """Whether each item of the new run has one choice at each site that was parted."""
    start, stop, size = chain.room + chain.first, chain.room + chain.made, chain.sizes[0]
    for site in range(chain.site_count):
        is_parted = chain.parted_stamps[site] == chain.stamp
        if is_parted and count_at(chain, site, start, stop) != size + chain.growth:
            return False
    return True
