"""Gibbs sampling on a graph, in the subset of Python that compiles.

A sweep updates every choice that the run makes, last first, and then may propose a restart, so
that no hard constraint traps it. A conditional's density is the score of the entry's Markov
blanket. Slice sampling is Neal's (2003), with stepping out.
"""

from __future__ import annotations

from ....stdlib.distributions.sampling import ALMOST_ONE, HUGE
from ....stdlib.numeric import INF, TINY, exp, floor, log, log1p, sqrt
from ....stdlib.random import Source
from ...llvm import Floats
from ..compiled_graph.rescoring import HITS, LEAST_WINDOW, LIKELIHOOD, PRIOR
from .graph_mh_steps import (
    ADAPTING,
    MOVES,
    NEXT,
    MHRoutines,
    MHState,
    is_active,
    move,
    note_possible_fault,
    restart,
)

PROPOSED, LISTED, GAUSSIAN, UNBOUNDED, POSITIVE, COUNTED, INTERVAL, SIMPLEX = range(8)
"""How an entry is updated: by a proposal from its law, from a list of its values' probabilities,
by conjugacy, or by slice sampling on a scale that suits its support."""
MOST_LISTED = 1024
_MOST_STEPS_OUT = 32
_RESTARTS = 0.25
_ENDLESS = 2.0**60
_VAST = 10.0
"""A slice so wide on a log scale suggests a law with mass beyond the floats."""


def gibbs_step(source: Source, model: MHRoutines, chain: MHState) -> None:
    """One site of a sweep, which on a large graph is too long to be done without a pause."""
    sites, counts = model.sites, chain.counts
    site = counts[NEXT] if counts[MOVES] > 0 else len(sites.owners) - 1
    counts[NEXT] = site + 1 if site + 1 < len(sites.owners) else 0
    # Backwards, so that labels fit the first parameters before those are fitted to random labels.
    site = len(sites.owners) - 2 - site if site + 1 < len(sites.owners) else site
    choice = sites.owners[site]
    entry = site - sites.firsts[choice]
    if choice == len(sites.offsets):
        restart(source, model, chain, _RESTARTS if counts[MOVES] > 0 else 1.0)
    elif is_active(source, model, chain, choice, entry):
        update(source, model, chain, choice, entry)


def update(source: Source, model: MHRoutines, chain: MHState, choice: int, entry: int) -> None:
    sites, method = model.sites, model.methods[choice]
    if method == PROPOSED:
        move(source, model, chain, choice, entry, 0.0)
        return
    at = sites.offsets[choice] + entry * sites.widths[choice]
    chain.state[LEAST_WINDOW] = _ENDLESS
    if method == LISTED:
        draw_enumerated(source, model, chain, choice, entry, at)
    else:
        for place in range(at, at + sites.widths[choice]):
            if method != GAUSSIAN or not draw_gaussian(source, model, chain, choice, entry, place):
                slice_sample(source, model, chain, choice, entry, place)
    if sites.feeding[choice]:
        model.routines.update_recurrences(source, chain.state, choice, entry)
    chain.counts[MOVES] += 1
    is_logged = method == POSITIVE or method >= INTERVAL
    is_vast = is_logged and chain.sizes[sites.firsts[choice] + entry] > _VAST
    if is_vast or (is_logged and is_point_mass(chain.state[at])):
        move(source, model, chain, choice, entry, 0.0)


def is_point_mass(x: float) -> bool:
    """Whether a float stands for all the draws beyond it. Slices neither enter nor leave one."""
    return 0.0 < x <= TINY or x == ALMOST_ONE or x >= HUGE


def score(source: Source, model: MHRoutines, chain: MHState, choice: int, entry: int) -> float:
    state = chain.state
    if model.sites.feeding[choice]:
        model.routines.update_recurrences(source, state, choice, entry)
    model.routines.score(source, state, choice, entry)
    return float(state[PRIOR] + state[LIKELIHOOD])


def draw_enumerated(
    source: Source, model: MHRoutines, chain: MHState, choice: int, entry: int, at: int
) -> None:
    """Draw a discrete entry from its conditional by reservoir sampling, which needs no table."""
    chosen, top, total, most = chain.words[at], -INF, 0.0, 0.0
    for value in range(int(model.sites.lows[choice]), int(model.sites.highs[choice]) + 1):
        chain.words[at] = value
        log_weight, hits = score(source, model, chain, choice, entry), chain.state[HITS]
        if not log_weight < INF:
            note_possible_fault(model, chain, chain.state)
        if not abs(log_weight) < INF or hits < most:
            continue
        weight = 1.0
        if hits > most or total == 0:
            top, total, most = log_weight, 0.0, hits
        elif log_weight > top:
            top, total = log_weight, total * exp(top - log_weight)
        else:
            weight = exp(log_weight - top)
        total += weight
        chosen = value if source.uniform() * total < weight else chosen
    chain.words[at] = chosen


def draw_gaussian(
    source: Source, model: MHRoutines, chain: MHState, choice: int, entry: int, at: int
) -> bool:
    """Draw from a normal conditional, whose log density three points fix. Return False if the
    points are so close that rounding hides the curvature."""
    state, site = chain.state, model.sites.firsts[choice] + entry
    centre, spread = state[at], chain.sizes[site]
    slope = curvature = height = 0.0
    for side in range(-1, 2):
        state[at] = centre + side * spread
        height = score(source, model, chain, choice, entry)
        slope += 0.5 * side * height
        curvature += 2.0 * height if side == 0 else -height
    state[at] = centre
    if not 1e-9 * (1.0 + abs(height)) < curvature < INF:
        return False
    state[at] += spread * (slope / curvature + source.normal() / sqrt(curvature))
    if chain.counts[ADAPTING]:
        chain.sizes[site] = 3.0 * spread / sqrt(curvature)
    return True


def slice_sample(
    source: Source, model: MHRoutines, chain: MHState, choice: int, entry: int, at: int
) -> None:
    """Slice sample one number. A fault counts as outside the slice, since stepping out goes where
    no run would."""
    state, sites, method = chain.state, model.sites, model.methods[choice]
    low, high, other = sites.lows[choice], sites.highs[choice], at
    if method == SIMPLEX:
        # Trade with another element, keeping their sum.
        first, width = sites.offsets[choice] + entry * sites.widths[choice], sites.widths[choice]
        other = first + (at - first + 1 + source.below(width - 1)) % width
        low, high = 0.0, state[at] + state[other]
    old, old_other = chain.words[at], chain.words[other]
    start = state[at]
    if method == COUNTED:
        start = old + source.uniform()
    elif method == POSITIVE:
        start = log(start - low)
    elif method == INTERVAL:
        start = log((start - low) / (high - start))
    elif method == SIMPLEX:
        start = log(start) - log(state[other])
    if not abs(start) < INF or (method == SIMPLEX and other == at):
        return
    if not chain.counts[ADAPTING] and (is_point_mass(state[at]) or is_point_mass(state[other])):
        return
    level = (
        score(source, model, chain, choice, entry)
        + log_jacobian(method, start)
        + log(source.uniform())
    )
    hits, site = state[HITS], sites.firsts[choice] + entry
    size = chain.sizes[site]
    left = start - size * source.uniform()
    right = left + size
    leftward = source.below(_MOST_STEPS_OUT)
    rightward = _MOST_STEPS_OUT - 1 - leftward
    for _ in range(1000):
        point = (
            left if leftward else right if rightward else left + (right - left) * source.uniform()
        )
        if method == COUNTED:
            chain.words[at] = int(floor(point))
            inside = low <= floor(point) <= high
        else:
            inside = set_from_scale(state, method, at, other, low, high, point)
        inside = (
            inside
            and score(source, model, chain, choice, entry) + log_jacobian(method, point) > level
        )
        inside = inside and state[HITS] >= hits
        if leftward:
            left, leftward = (left - size, leftward - 1) if inside else (left, 0)
        elif rightward:
            right, rightward = (right + size, rightward - 1) if inside else (right, 0)
        elif inside:
            if chain.counts[ADAPTING]:
                chain.tries[site] += 1
                chain.sizes[site] += (3.0 * abs(point - start) - size) / min(
                    chain.tries[site] + 1, 20
                )
            return
        elif point < start:
            left = point
        else:
            right = point
    chain.words[at], chain.words[other] = old, old_other


def set_from_scale(
    state: Floats, method: int, at: int, other: int, low: float, high: float, point: float
) -> bool:
    """Set an entry from a point on the scale that is sliced, and say if it is in the support."""
    if method == POSITIVE:
        state[at] = low + exp(point)
    elif method >= INTERVAL:
        state[other] = high / (1.0 + exp(point))
        state[at] = low + (high - low) / (1.0 + exp(-point))
    else:
        state[at] = point
    if is_point_mass(state[at]) or is_point_mass(state[other]):
        return False
    return bool(
        low < state[at] < INF and low < state[other] and (method == SIMPLEX or state[at] < high)
    )


def log_jacobian(method: int, point: float) -> float:
    """The log Jacobian of the sliced scale at a point, up to a constant."""
    if method >= INTERVAL:
        return -abs(point) - 2.0 * log1p(exp(-abs(point)))
    return point if method == POSITIVE else 0.0
