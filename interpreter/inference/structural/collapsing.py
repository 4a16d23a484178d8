"""Choices that are never kept, but drawn in every replay given the evidence just after them.

If that evidence is all that depends on such a choice, the run's weight is the same whichever value
is drawn, so the choice has in effect been summed out. If not, the weight still corrects the draw.
"""

from __future__ import annotations

from ....stdlib.distributions.continuous import Beta, Normal
from ....stdlib.distributions.positive import Gamma
from ....stdlib.numeric import INF, exp, log, log1p, sqrt
from .chain import GHOST, LINE, MOST_LABELS, POSITIVE, SHADOW, Chain, Held
from .choices import add_entry, choose


def find_ghost(chain: Chain, pause: Held) -> int:
    """The place in `ghosts` of the first that a choice could be, or -1. One that this path has
    visited is not offered again."""
    address = chain.address_of(pause)
    for place in range(chain.ghost_count):
        ghost = chain.ghosts[place]
        is_offered = (chain.addresses[ghost] == address) & (chain.visits[place] != chain.visit)
        if is_offered and chain.has_same_family(pause, chain.pauses[ghost]):
            return place
    return -1


def add_ghost(chain: Chain, at: int) -> None:
    chain.ghosts[chain.ghost_count], chain.visits[chain.ghost_count] = at, chain.visit
    chain.ghost_count += 1


def remove_ghost(chain: Chain, place: int) -> None:
    chain.ghost_count -= 1
    for later in range(place, chain.ghost_count):
        chain.ghosts[later], chain.visits[later] = chain.ghosts[later + 1], chain.visits[later + 1]


def take_ghost(chain: Chain, at: int) -> bool:
    """Give a choice of the run itself its ghost's value, if it has a ghost."""
    chain.visit += 1
    place = find_ghost(chain, chain.pauses[at])
    if place < 0:
        return False
    ghost = chain.ghosts[place]
    chain.roles[at], chain.values[at] = SHADOW, chain.values[ghost]
    chain.scores[at] = chain.score(chain.pauses[at], chain.values[ghost])
    chain.surpluses[at] = chain.scores[at] - chain.scores[ghost]
    remove_ghost(chain, place)
    return True


def _try_label(chain: Chain, pause: Held, label: Held) -> float:
    """The evidence that follows a label, through any `mem` choices that the label leads to."""
    pause = chain.resume(pause, label)
    weight = chain.weight_of(pause)
    chain.visit += 1
    chain.work += 1.0 + chain.evidence_cost
    while not chain.has_ended(pause) and chain.is_memoised(pause):
        site = chain.site_of(pause)
        if chain.collapses[site] != 0:
            break
        place = find_ghost(chain, pause)
        if place < 0:
            at, place = add_entry(chain, pause), chain.ghost_count
            chain.addresses[at], chain.sites[at] = chain.address_of(pause), site
            chain.roles[at], chain.weights[at], chain.hits[at] = GHOST, 0.0, chain.hits[at - 1]
            choose(chain, at)
            if not chain.scores[at] > -INF:
                chain.log_ratio = -INF
                return -INF
            add_ghost(chain, at)
        chain.visits[place] = chain.visit
        pause = chain.resume(pause, chain.values[chain.ghosts[place]])
        weight += chain.weight_of(pause)
        chain.work += 1.0
    return weight


def draw_label(chain: Chain, at: int) -> None:
    pause, logs = chain.pauses[at], chain.label_logs
    count, top, total = chain.count_labels(pause), -INF, 0.0
    if (count == 0) | (count > MOST_LABELS):
        _draw_from_prior(chain, at)
        return
    for place in range(count):
        label = chain.label_at(pause, place)
        logs[place] = chain.score(pause, label)
        if logs[place] > -INF:
            logs[place] += chain.power * _try_label(chain, pause, label)
            top = max(top, logs[place])
    if not (top > -INF) & (chain.log_ratio > -INF):
        chain.scores[at] = -INF
        return
    for place in range(count):
        logs[MOST_LABELS + place] = total = total + exp(logs[place] - top)
    point, place = chain.source.uniform() * total, 0
    while place < count - 1 and (
        not chain.is_same(chain.label_at(pause, place), chain.values[at - chain.room])
        if chain.keeps_collapsed
        else logs[MOST_LABELS + place] < point
    ):
        place += 1
    chain.values[at] = chain.label_at(pause, place)
    chain.scores[at] = chain.score(pause, chain.values[at])
    chain.surpluses[at] = chain.scores[at] - (logs[place] - top - log(total))


def _draw_from_prior(chain: Chain, at: int) -> None:
    pause = chain.pauses[at]
    chain.values[at] = chain.values[at - chain.room] if chain.keeps_collapsed else chain.draw(pause)
    chain.scores[at] = chain.score(pause, chain.values[at])


def _probe(chain: Chain, at: int, offset: float) -> tuple[float, float, float]:
    """At a point near a site's usual values: two sufficient statistics, and the log density."""
    pause, site = chain.pauses[at], chain.sites[at]
    x = chain.centres[site] + offset * chain.spreads[site]
    density = chain.score(pause, chain.from_float(x))
    if density > -INF:
        density += chain.power * chain.weight_of(chain.resume(pause, chain.from_float(x)))
        chain.work += 1.0 + chain.evidence_cost
    if chain.supports[site] == LINE:
        return offset, offset * offset, density
    return log(x), x if chain.supports[site] == POSITIVE else log1p(-x), density


def draw_conjugate(chain: Chain, at: int) -> None:
    """A conjugate conditional's log density is linear in two statistics, so three points give it.
    None is round, since a program may fail at 0."""
    pause, site, source = chain.pauses[at], chain.sites[at], chain.source
    support, centre, spread = chain.supports[site], chain.centres[site], chain.spreads[site]
    first, second, x = 0.0, 0.0, 0.0
    if chain.has_density(pause):
        s0, t0, y0 = _probe(chain, at, 0.537191)
        s1, t1, y1 = _probe(chain, at, 0.041873)
        s2, t2, y2 = _probe(chain, at, -0.483077)
        determinant = (s1 - s0) * (t2 - t0) - (s2 - s0) * (t1 - t0)
        if determinant != 0.0 and abs(y0 + y1 + y2) < INF:
            first = ((y1 - y0) * (t2 - t0) - (y2 - y0) * (t1 - t0)) / determinant
            second = ((y2 - y0) * (s1 - s0) - (y1 - y0) * (s2 - s0)) / determinant
            first += 0.0 if support == LINE else 1.0
            second = -second if support <= POSITIVE else second + 1.0
    if not (0.0 < second < INF and (support == LINE or first > 0.0)):
        _draw_from_prior(chain, at)
        return
    if support == LINE:
        first, second = centre + spread * first / (2.0 * second), spread / sqrt(2.0 * second)
    if chain.keeps_collapsed:
        x = chain.float_of(chain.values[at - chain.room])
    elif support == LINE:
        x = first + second * source.normal()
    elif support == POSITIVE:
        x = Gamma.draw(source, first, second)
    else:
        x = Beta.draw(source, first, second)
    if support == LINE:
        proposal = Normal.density(x, first, second)
    elif support == POSITIVE:
        proposal = Gamma.density(x, first, second)
    else:
        proposal = Beta.density(x, first, second)
    chain.values[at] = chain.from_float(x)
    chain.scores[at] = chain.score(pause, chain.values[at])
    chain.surpluses[at] = chain.scores[at] - proposal
