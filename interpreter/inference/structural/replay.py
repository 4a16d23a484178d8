"""Running the program again from edited choices, and making that run the present one."""

from __future__ import annotations

from ....stdlib.numeric import INF, log
from .chain import (
    BY_EVIDENCE,
    BY_INDEX,
    COLLAPSED,
    END,
    FROM_PRIOR,
    GHOST,
    GIVEN,
    IN_ORDER,
    RESTART,
    SHADOW,
    SUMMED,
    Chain,
    Held,
)
from .choices import add_entry, choose, weigh_dropped
from .collapsing import add_ghost, draw_conjugate, draw_label, find_ghost, remove_ghost, take_ghost
from .matching import index_entries


def begin_move(chain: Chain) -> None:
    """Forget the last move's edits."""
    chain.stamp, chain.toss_count = chain.stamp + 1, 0
    chain.last_edit, chain.redrawn, chain.imposed, chain.unplanted = -1, -1, -1, 0
    chain.matching, chain.guidance = IN_ORDER, FROM_PRIOR
    chain.is_reordered, chain.has_hole, chain.keeps_collapsed = False, False, False


def edit(chain: Chain, at: int, value: Held) -> None:
    chain.edited[at], chain.wanted[at] = chain.stamp, value
    chain.last_edit = max(chain.last_edit, at)


def begin_run(chain: Chain, first: int) -> None:
    chain.first, chain.made, chain.cursor, chain.stop = first, first, first, chain.count + 1
    chain.log_ratio, chain.chosen_hits, chain.drawn, chain.dropped = 0.0, 0, 0, 0
    chain.is_in_step, chain.ghost_count, chain.guided = True, 0, 0


def _recall_ghosts(chain: Chain) -> None:
    """List the ghosts that the kept part of the run has not yet met."""
    for at in range(chain.first):
        if chain.roles[at] == GHOST:
            add_ghost(chain, at)
        elif chain.roles[at] == SHADOW:
            chain.visit += 1
            remove_ghost(chain, find_ghost(chain, chain.pauses[at]))


def replay(chain: Chain, first: int) -> float:
    """Run again from an entry, or from `RESTART`. Returns the part of the log acceptance ratio that
    is the same for every kernel, which is -inf if the run has no weight."""
    while first > 0 and chain.roles[first] == GHOST:
        first -= 1
    begin_run(chain, max(first, 0))
    if not chain.rejoins:
        _recall_ghosts(chain)
    if chain.matching == BY_INDEX:
        index_entries(chain)
    pause = chain.start() if first == RESTART else chain.pauses[first]
    chances, check_at = 0, 1 if chain.rejoins & (chain.last_edit >= 0) else 0
    while not chain.has_ended(pause):
        at, site = add_entry(chain, pause), chain.site_of(pause)
        chain.addresses[at], chain.sites[at] = chain.address_of(pause), site
        chain.work += 1.0 + (chain.evidence_cost if chain.weights[at] != 0.0 else 0.0)
        if chain.matching == GIVEN:
            is_given = at - chain.room <= chain.last_edit
            chain.values[at] = chain.wanted[at - chain.room] if is_given else chain.draw(pause)
            chain.scores[at] = chain.score(pause, chain.values[at])
        elif chain.collapses[site] != 0:
            chain.roles[at] = COLLAPSED
            if chain.collapses[site] == SUMMED:
                draw_label(chain, at)
            else:
                draw_conjugate(chain, at)
        elif chain.ghost_count == 0 or not take_ghost(chain, at):
            old = choose(chain, at)
            if (check_at > 0) & (old > chain.last_edit) and _may_rejoin(chain, at, old):
                chances += 1
                if chances == check_at:
                    check_at *= 2
                    if chain.scores[at] > -INF and chain.has_same_state(pause, chain.pauses[old]):
                        chain.stop = old + 1
                        return _log_ratio(chain)
        if not chain.scores[at] > -INF or chain.log_ratio == -INF:
            return -INF
        pause = chain.resume(pause, chain.values[at])
    return end_run(chain, pause)


def _may_rejoin(chain: Chain, at: int, old: int) -> bool:
    """Whether the rest of the run would be as it was, if it has the same state here."""
    if (chain.hits[at] != chain.hits[old]) | (old + 3 > chain.count):
        return False
    is_aligned = (chain.weights[at] != 0.0) & (chain.weights[old] != 0.0)
    is_aligned = is_aligned and chain.matching == BY_EVIDENCE
    return chain.is_in_step or (is_aligned and not chain.is_memoised(chain.pauses[at]))


def end_run(chain: Chain, end: Held) -> float:
    chain.work += chain.evidence_cost
    if not chain.weight_of(end) > -INF:
        chain.failure = end
        return -INF
    at = add_entry(chain, end)
    chain.roles[at], chain.sites[at] = END, -1
    chain.chosen_hits += chain.hits[at] - chain.hits[chain.count]
    return _log_ratio(chain)


def _log_ratio(chain: Chain) -> float:
    weigh_dropped(chain)
    if chain.chosen_hits != 0:
        return 1e300 if chain.chosen_hits > 0 else -1e300
    gain, surplus = 0.0, 0.0
    for at in range(chain.room + chain.first, chain.room + chain.made):
        gain, surplus = gain + chain.weights[at], surplus + chain.surpluses[at]
    for at in range(chain.first, chain.stop):
        gain, surplus = gain - chain.weights[at], surplus - chain.surpluses[at]
    return chain.log_ratio + chain.power * gain + surplus


def copy_entries(chain: Chain, to: int, start: int, count: int) -> None:
    for held in (chain.pauses, chain.values):
        held[to : to + count] = held[start : start + count]
    for whole in (chain.addresses, chain.sites, chain.roles, chain.hits):
        whole[to : to + count] = whole[start : start + count]
    for real in (chain.weights, chain.scores, chain.surpluses):
        real[to : to + count] = real[start : start + count]


def accept(chain: Chain) -> bool:
    """Make the last replay the present run."""
    rest = chain.count + 1 - chain.stop
    if chain.made + rest + 2 >= chain.room:
        chain.needed_room = chain.made + rest + 3
        chain.grow()
    if (rest > 0) & (chain.made != chain.stop):
        copy_entries(chain, chain.made, chain.stop, rest)
    copy_entries(chain, chain.first, chain.room + chain.first, chain.made - chain.first)
    chain.count = chain.made + rest - 1
    return True


def passes(chain: Chain, log_ratio: float) -> bool:
    return log_ratio >= 0.0 or (log_ratio > -40.0 and log_ratio > log(chain.source.uniform()))


def consider(chain: Chain, log_ratio: float) -> bool:
    return passes(chain, log_ratio) and accept(chain)


def is_at(chain: Chain, at: int, site: int) -> bool:
    return (chain.sites[at] == site) & (chain.roles[at] <= GHOST)


def count_at(chain: Chain, site: int, start: int, stop: int) -> int:
    """How many of some entries are choices at a site that can be moved."""
    count = 0
    for at in range(start, stop):
        count += is_at(chain, at, site)
    return count


def find_at(chain: Chain, site: int, ordinal: int) -> int:
    """The entry of one of a site's choices in the present run."""
    at = 0
    while ordinal > 0 or not is_at(chain, at, site):
        ordinal -= is_at(chain, at, site)
        at += 1
    return at


def log_selection(chain: Chain, site: int, count: int) -> float:
    """The log of a choice's chance of being picked from its site in the new run, over that now."""
    growth = count_at(chain, site, chain.room + chain.first, chain.room + chain.made)
    growth -= count_at(chain, site, chain.first, chain.stop)
    return 0.0 if growth == 0 else log(count / max(count + growth, 1))


def has_same_shape(chain: Chain) -> bool:
    """Whether the last replay kept every choice, in its place."""
    return chain.is_in_step & (chain.drawn == 0) & (chain.dropped == 0)
