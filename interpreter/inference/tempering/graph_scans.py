"""The scans of parallel tempering on a graph, in the subset of Python that compiles.

Each rung takes a Gibbs sweep, some leaps, and a shift of all its real numbers along the difference
of two states that it has visited (ter Braak and Vrugt, 2008), which follows ridges.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ....stdlib.numeric import INF, NAN, exp, log
from ....stdlib.random import Source
from ...llvm import Floats, Ints, jit
from ..compiled_graph.rescoring import HITS, LIKELIHOOD, PRIOR
from ..mcmc.gibbs_updates import MOST_LISTED, update
from ..mcmc.graph_mh_steps import (
    ADAPTING,
    BEST,
    BEST_HITS,
    MOVES,
    POSSIBLE_FAULT,
    MHRoutines,
    MHState,
    is_active,
)
from .joint_move_code import (
    CHANGED_ENTRIES,
    NEW_ENTRIES,
    NO_ENTRIES,
    NOT_MADE,
    POWER,
    REDRAWING,
    SIGNATURES,
    WHOLE_LIKELIHOOD,
)
from .ladder import POSSIBLE_DRAWS, PRIOR_DRAWS, SCANS, Ladder, swap_rungs
from .long_range_proposals import (
    BY_STRIDE,
    TABLE_SIZE,
    TO_LANDMARK,
    VISITS,
    draw_near_landmark,
    landmark_log_density,
    stride,
    whole_stride,
)

REAL, WHOLE, ARRAY = range(3)
"""The kinds of choice."""
IN_PRIOR, NEAR_TOP = 1, 2
"""Where a run may have had a fault. It is then in the chain's `spare`."""
PAIRED = 0.3
"""The share of leaps in a plate that move two entries."""
TOP_LEAPS = 4
"""The top rung takes so many times the leaps of the others."""


class JointMoves(NamedTuple):
    regenerate: Callable[[Source, Floats], None]
    base: int
    first: int
    """Where the numbers of tempering, and the choices, begin in a state."""
    leaps: int
    kinds: Ints
    guided: Ints
    """The sites that have landmarks of their own."""
    tables: Ints
    """Which of a rung's tables each site uses."""
    reals: Ints
    """The places in a state of the numbers that can be shifted."""
    real_sites: Ints
    trial: Floats
    """Room for a proposed state."""
    trial_words: Ints
    state_words: Ints
    """The same memory as `trial`, and as the state of the chain."""


class Rungs(NamedTuple):
    """Flat arrays with an equal part for each rung. `states` is by replica."""

    states: Floats
    sizes: Floats
    tries: Floats
    visits: Floats
    """Some values that each of the `reals` has had."""
    landmarks: Floats


def part(array: Floats, ladder: Ladder, number: int) -> Floats:
    size = len(array) // len(ladder.powers)
    return array[number * size : (number + 1) * size]


def scan(
    source: Source,
    model: MHRoutines,
    moves: JointMoves,
    chain: MHState,
    rungs: Rungs,
    ladder: Ladder,
    round_length: int,
    watching: bool,
    is_strict: bool,
) -> None:
    """Move every rung, and leave the top one's run in the chain's state."""
    state, sites, top = chain.state, model.sites, len(ladder.powers) - 1
    fault = 0
    for rung in range(top + 1):
        kept = part(rungs.states, ladder, ladder.replicas[rung])
        visits = part(rungs.visits, ladder, rung)
        state[:] = kept
        state[moves.base + POWER] = ladder.powers[rung]
        chain.sizes[:] = part(rungs.sizes, ladder, rung)
        chain.tries[:] = part(rungs.tries, ladder, rung)
        chain.counts[MOVES] += 1
        chain.counts[POSSIBLE_FAULT] = 1  # Gibbs updates then set no fault aside.
        for site in range(len(sites.owners) - 2, -1, -1):
            choice = sites.owners[site]
            if is_active(source, model, chain, choice, site - sites.firsts[choice]):
                update(source, model, chain, choice, site - sites.firsts[choice])
        if not abs(rescore(source, model, moves, state, NO_ENTRIES)) < INF:
            # The sweep has drifted into an overflow, which it takes for a high density.
            if watching and rung == top:
                chain.spare[:] = state
                fault = NEAR_TOP
            state[:] = kept
            state[moves.base + POWER] = ladder.powers[rung]
            rescore(source, model, moves, state, NO_ENTRIES)
        if rung == 0 and not restart(source, model, moves, state, ladder) < INF and is_strict:
            chain.spare[:] = moves.trial
            fault = IN_PRIOR
        for _ in range(moves.leaps * (TOP_LEAPS if rung == top else 1)):
            leap(source, model, moves, state, part(rungs.landmarks, ladder, rung))
        if shift(source, model, moves, state, visits) and watching and rung == top:
            chain.spare[:] = moves.trial
            fault = NEAR_TOP
        if chain.counts[ADAPTING]:
            part(rungs.sizes, ladder, rung)[:] = chain.sizes
            part(rungs.tries, ladder, rung)[:] = chain.tries
            note_visit(moves, state, visits, ladder.counts[SCANS] * VISITS // round_length)
        ladder.likelihoods[rung] = state[moves.base + WHOLE_LIKELIHOOD]
        ladder.hits[rung] = state[HITS]
        kept[:] = state
    chain.counts[POSSIBLE_FAULT] = fault
    swap_rungs(source, ladder)


def run_scans(
    source: Source,
    model: MHRoutines,
    moves: JointMoves,
    chain: MHState,
    rungs: Rungs,
    ladder: Ladder,
    round_length: int,
    watching: bool,
    is_strict: bool,
    start: int,
    stop: int,
    thin: int,
    rows: Floats,
    width: int,
) -> int:
    """Take the scans in a range, and record after each `thin`: the log joint density, the choices
    and the result. Returns how far it got, which is less if a run may have had a fault."""
    state, numbers = chain.state, chain.numbers
    for taken in range(start, stop):
        scan(source, model, moves, chain, rungs, ladder, round_length, watching, is_strict)
        joint = state[PRIOR] + state[LIKELIHOOD]
        if joint > numbers[BEST] or state[HITS] > numbers[BEST_HITS]:
            numbers[BEST], numbers[BEST_HITS] = joint, state[HITS]
            model.routines.record(state, chain.best)
        if (taken + 1) % thin == 0:
            row = rows[taken // thin * width : (taken // thin + 1) * width]
            end = 1 + moves.base - moves.first
            row[0] = joint
            row[1:end] = state[moves.first : moves.base]
            model.routines.record(state, row[end:width])
        if chain.counts[POSSIBLE_FAULT]:
            return taken + 1
    return stop


compiled_scans = jit(run_scans)


def rescore(
    source: Source, model: MHRoutines, moves: JointMoves, state: Floats, redrawing: int
) -> float:
    """Draw some entries afresh, and give the whole run's tempered log density."""
    state[moves.base + REDRAWING] = redrawing
    moves.regenerate(source, state)
    model.routines.score(source, state, len(model.sites.offsets), 0)
    return float(state[PRIOR] + state[LIKELIHOOD])


def restart(
    source: Source, model: MHRoutines, moves: JointMoves, state: Floats, ladder: Ladder
) -> float:
    """On the bottom rung, any possible run of the prior is accepted. Returns its log density."""
    trial = moves.trial
    trial[:] = state
    model.routines.draw(source, trial, len(model.sites.offsets), 0)
    ladder.counts[PRIOR_DRAWS] += 1
    joint = rescore(source, model, moves, trial, NO_ENTRIES)
    if abs(joint) < INF and trial[HITS] >= state[HITS]:
        ladder.counts[POSSIBLE_DRAWS] += 1
        state[:] = trial
    return joint


def table_of(moves: JointMoves, landmarks: Floats, site: int) -> Floats:
    return landmarks[moves.tables[site] * TABLE_SIZE : (moves.tables[site] + 1) * TABLE_SIZE]


def place_of(model: MHRoutines, site: int) -> int:
    sites, choice = model.sites, model.sites.owners[site]
    return int(sites.offsets[choice] + (site - sites.firsts[choice]) * sites.widths[choice])


def leap(
    source: Source, model: MHRoutines, moves: JointMoves, state: Floats, landmarks: Floats
) -> None:
    """Move one entry far. Each `sample` form is as likely to be picked, whatever its plates."""
    sites, trial, count = model.sites, moves.trial, len(model.sites.owners) - 1
    choice = source.below(len(sites.offsets))
    entries = sites.firsts[choice + 1] - sites.firsts[choice]
    entry = source.below(entries)
    site, signatures = sites.firsts[choice] + entry, moves.base + SIGNATURES
    if entries == 0 or state[signatures + site] == NOT_MADE:
        return
    trial[:] = state
    at, way, log_ratio, drawn = place_of(model, site), source.uniform(), 0.0, -1
    if entries > 1 and moves.kinds[choice] != ARRAY and source.uniform() < PAIRED:
        other = sites.firsts[choice] + (entry + 1 + source.below(entries - 1)) % entries
        if state[signatures + other] != NOT_MADE and trade(source, model, moves, site, other):
            settle(source, model, moves, state, landmarks, NEW_ENTRIES, 0.0, -1)
        return
    if moves.kinds[choice] == WHOLE:
        low, high, old = sites.lows[choice], sites.highs[choice], moves.state_words[at]
        new = old + whole_stride(source)
        if high - low < MOST_LISTED:
            new = int(low) + (old - int(low) + 1 + source.below(int(high - low))) % int(
                high - low + 1
            )
        if not low <= new <= high:
            return
        moves.trial_words[at] = new
    elif moves.kinds[choice] == REAL and way < TO_LANDMARK:
        table = table_of(moves, landmarks, site)
        trial[at] = draw_near_landmark(source, table)
        log_ratio = landmark_log_density(table, state[at]) - landmark_log_density(table, trial[at])
    else:
        model.routines.draw(source, trial, choice, entry)
        drawn = site
        if moves.kinds[choice] == REAL and way < BY_STRIDE:
            first, drawn = trial[at], -1
            model.routines.draw(source, trial, choice, entry)
            trial[at] = state[at] + stride(source, first, trial[at])
    if source.uniform() < 0.5:
        for other in moves.guided:
            offer = draw_near_landmark(source, table_of(moves, landmarks, other))
            trial[signatures + 2 * count + other] = offer
    redrawing = CHANGED_ENTRIES if source.uniform() < 0.6 else NEW_ENTRIES
    settle(source, model, moves, state, landmarks, redrawing, log_ratio, drawn)


def trade(source: Source, model: MHRoutines, moves: JointMoves, site: int, other: int) -> bool:
    """Swap two entries of the trial or, for whole numbers, move some from one to the other. Both
    keep their sum, which a constraint may fix. Returns whether they changed within their bounds."""
    words, choice = moves.trial_words, model.sites.owners[site]
    first, second = place_of(model, site), place_of(model, other)
    if moves.kinds[choice] == REAL or source.uniform() < 0.3:
        words[first], words[second] = words[second], words[first]
        return bool(words[first] != words[second])
    amount = whole_stride(source)
    words[first], words[second] = words[first] + amount, words[second] - amount
    low, high = min(words[first], words[second]), max(words[first], words[second])
    return bool(model.sites.lows[choice] <= low and high <= model.sites.highs[choice])


def shift(
    source: Source, model: MHRoutines, moves: JointMoves, state: Floats, visits: Floats
) -> bool:
    """Returns whether the step was short and may have met a fault."""
    trial, count = moves.trial, len(moves.reals)
    first = source.below(VISITS)
    second = (first + 1 + source.below(VISITS - 1)) % VISITS
    # A whole difference leads from one mode to another.
    size = 1.0 if source.uniform() < 0.3 else exp(4.0 * source.uniform() - 3.0)
    trial[:] = state
    for at in range(count):
        trial[moves.reals[at]] += size * (visits[first * count + at] - visits[second * count + at])
    return not settle(source, model, moves, state, visits, NEW_ENTRIES, 0.0, -1) < INF and size <= 1


def settle(
    source: Source,
    model: MHRoutines,
    moves: JointMoves,
    state: Floats,
    landmarks: Floats,
    redrawing: int,
    log_ratio: float,
    drawn: int,
) -> float:
    """Complete the proposed run, accept or reject it, and give its log density. `drawn` is a site
    that was drawn from its own law, or -1."""
    trial, count = moves.trial, len(model.sites.owners) - 1
    signatures = moves.base + SIGNATURES
    joint = rescore(source, model, moves, trial, redrawing)
    if not abs(joint) < INF or trial[HITS] < state[HITS]:
        return joint
    log_ratio += trial[LIKELIHOOD] - state[LIKELIHOOD]
    for site in range(count):
        at = signatures + site
        was, is_now = state[at] != NOT_MADE, trial[at] != NOT_MADE
        offered = trial[at + 2 * count] > -INF
        trial[at + 2 * count] = NAN
        if was == is_now and (redrawing == NEW_ENTRIES or state[at] == trial[at]):
            log_ratio += 0.0 if site == drawn else trial[at + count] - state[at + count]
        elif offered:
            table, place = table_of(moves, landmarks, site), place_of(model, site)
            if is_now:
                log_ratio += trial[at + count] - landmark_log_density(table, trial[place])
            if was:
                log_ratio -= state[at + count] - landmark_log_density(table, state[place])
    if trial[HITS] > state[HITS] or log_ratio > log(source.uniform()):
        state[:] = trial
    return joint


def note_visit(moves: JointMoves, state: Floats, visits: Floats, slot: int) -> None:
    """An entry that is not made keeps its older value, by which its branch can be entered again."""
    count = len(moves.reals)
    for at in range(count):
        if state[moves.base + SIGNATURES + moves.real_sites[at]] != NOT_MADE:
            visits[slot * count + at] = state[moves.reals[at]]
