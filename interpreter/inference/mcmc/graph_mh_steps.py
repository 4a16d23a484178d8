"""Single-site Metropolis-Hastings on a graph, in the subset of Python that compiles.

It is the move of `traces.trace`. One entry gets a new value, and every other choice that is made
both before and after keeps its own. Fresh and dropped choices cancel against the proposal, so the
ratio needs only the entry's Markov blanket.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ....stdlib.numeric import INF, log
from ....stdlib.random import Source
from ...llvm import Floats, Ints, jit
from ..compiled_graph.rescoring import (
    ACTIVE,
    HITS,
    LEAST_WINDOW,
    LIKELIHOOD,
    OWN,
    PRIOR,
    UNMATCHED,
    MoveRoutines,
    SiteTables,
)
from .step_sizes import adapted_step_size, whole_step

# The places in a chain's `counts`.
MOVES = 0  # Accepted moves. The first finds a run that has any weight.
MADE = 1  # The choices that the run makes.
ROW = 2  # The next row to record.
WAITED = 3  # Steps since the last one.
RECORDED = 4  # Moves by then.
POSSIBLE_FAULT = 5  # Whether `spare` holds a run that may have a fault.
ADAPTING = 6  # Whether the chain is burning in.
SWEEPING = 7  # Whether it visits the sites in turn, so that their number plays no part in a move.
NEXT = 8  # The site that it visits next. Its log density is up to date only when this is 0.

JOINT, JOINT_HITS, BEST, BEST_HITS, ALPHA = range(5)
"""A chain's `numbers`: log densities with their point masses, and how often `rmh` takes a step."""
_TOTAL, _OWN, _UNMATCHED, _HITS = range(4)
"""The four `scores` that a chain keeps for each choice."""
REAL, WHOLE = 1, 2
"""The ways that `rmh` can step."""
_ROUGH = 1e6
"""After so great a change, a running total has lost digits that matter."""


class MHRoutines(NamedTuple):
    routines: MoveRoutines
    sites: SiteTables
    ordered_density: Callable[[Floats], float]
    methods: Ints
    """How the algorithm updates each choice."""


class MHState(NamedTuple):
    state: Floats
    words: Ints
    """The same memory as `state`."""
    spare: Floats
    held: Ints
    """The other value of the entry being moved."""
    counts: Ints
    numbers: Floats
    best: Floats
    stamps: Ints
    scores: Floats
    """Each choice's last score, good for as long as its stamp names the entry and MOVES."""
    sizes: Floats
    tries: Floats
    """Each entry's step size, and how often that has been adapted."""


class Keeping(NamedTuple):
    """At each of the rows `marks`, which end in -1, `span` of the state is copied to `choices`."""

    marks: Ints
    passed: Ints
    """How many marks have been passed."""
    span: Ints
    choices: Floats
    joints: Floats
    """The log joint density of every row."""


def run(
    source: Source,
    model: MHRoutines,
    chain: MHState,
    step: Callable[[Source, MHRoutines, MHState], None],
    steps: int,
    thin: int,
    rows: Floats,
    keeping: Keeping,
) -> int:
    """Take steps, record a row after each `thin`, and say how many were taken.

    It returns early if a step may have hit a fault, so that the caller can replay that run. It also
    returns on finding a first run, since until then each step must be a restart.
    """
    counts, numbers, width = chain.counts, chain.numbers, len(chain.best)
    searching = counts[MOVES] == 0
    for taken in range(steps):
        if counts[POSSIBLE_FAULT] or (searching and counts[MOVES] > 0):
            return taken
        step(source, model, chain)
        better = numbers[JOINT] > numbers[BEST] or numbers[JOINT_HITS] > numbers[BEST_HITS]
        if better and counts[NEXT] == 0:
            numbers[BEST], numbers[BEST_HITS] = numbers[JOINT], numbers[JOINT_HITS]
            model.routines.record(chain.state, chain.best)
        counts[WAITED] += not searching
        if counts[WAITED] == thin:
            start = counts[ROW] * width
            if counts[RECORDED] == counts[MOVES] and start > 0:
                for at in range(start, start + width):
                    rows[at] = rows[at - width]
            else:
                model.routines.record(chain.state, rows[start : start + width])
            keeping.joints[counts[ROW]] = numbers[JOINT]
            if counts[ROW] == keeping.marks[keeping.passed[0]]:
                first, size = keeping.span[0], keeping.span[1]
                place = keeping.passed[0] * size
                for at in range(size):
                    keeping.choices[place + at] = chain.state[first + at]
                keeping.passed[0] += 1
            counts[ROW], counts[WAITED], counts[RECORDED] = counts[ROW] + 1, 0, counts[MOVES]
    return steps


compiled_run = jit(run)


def lmh_step(source: Source, model: MHRoutines, chain: MHState) -> None:
    choice, entry = pick(source, model, chain)
    if choice == len(model.sites.offsets):
        restart(source, model, chain)
    else:
        move(source, model, chain, choice, entry, 0.0)


def rmh_step(source: Source, model: MHRoutines, chain: MHState) -> None:
    """A random-walk step with probability alpha, or else a draw from the prior."""
    choice, entry = pick(source, model, chain)
    if choice == len(model.sites.offsets):
        restart(source, model, chain)
        return
    site = model.sites.firsts[choice] + entry
    stepping = model.methods[choice] != 0 and source.uniform() < chain.numbers[ALPHA]
    jump = chain.sizes[site] * source.normal() if stepping else 0.0
    moved = move(source, model, chain, choice, entry, jump)
    if stepping and chain.counts[ADAPTING]:
        chain.sizes[site] = adapted_step_size(chain.sizes[site], moved, chain.tries[site])
        chain.tries[site] += 1


def pick(source: Source, model: MHRoutines, chain: MHState) -> tuple[int, int]:
    """One of the choices that the run makes, or its start, each as likely as the others."""
    sites = model.sites
    while chain.counts[MOVES] > 0:
        site = source.below(len(sites.owners))
        choice = sites.owners[site]
        entry = site - sites.firsts[choice]
        if is_active(source, model, chain, choice, entry):
            return choice, entry
    return len(sites.offsets), 0


def is_active(source: Source, model: MHRoutines, chain: MHState, choice: int, entry: int) -> bool:
    if not model.sites.optional[choice]:
        return True
    model.routines.count_active(source, chain.state, choice, entry)
    return bool(chain.state[ACTIVE] > 0)


def move(
    source: Source, model: MHRoutines, chain: MHState, choice: int, entry: int, jump: float
) -> bool:
    """Propose to add `jump` to an entry or, if that is 0, to draw it from its law."""
    routines, sites = model.routines, model.sites
    state, counts, scores = chain.state, chain.counts, chain.scores
    at = sites.offsets[choice] + entry * sites.widths[choice]
    words = chain.words[at : at + sites.widths[choice]]
    switching, feeding = sites.switching[choice], sites.feeding[choice]
    state[LEAST_WINDOW] = 0
    for place in range(len(words)):
        chain.held[place] = words[place]
    if jump == 0:
        routines.draw(source, state, choice, entry)
    elif model.methods[choice] == REAL:
        state[at] += jump
    else:
        whole = words[0] + whole_step(jump)
        if sites.lows[choice] <= whole <= sites.highs[choice]:
            words[0] = whole
    if len(words) == 1 and words[0] == chain.held[0]:
        return False

    growth = 0.0
    if switching:
        routines.draw_newly_active(source, state, choice, entry)
        growth = state[ACTIVE]
    elif feeding:
        routines.update_recurrences(source, state, choice, entry)
    routines.score(source, state, choice, entry)
    total, own, unmatched, hits = totals(state)
    if not total < INF and own > -INF:
        note_possible_fault(model, chain, state)
    exchange(source, model, chain, choice, entry, words)
    if not abs(total) < INF:
        return False

    old = scores[4 * choice : 4 * choice + 4]
    known = chain.stamps[2 * choice] == counts[MOVES] and chain.stamps[2 * choice + 1] == entry
    if switching or feeding or not known:
        routines.score(source, state, choice, entry)
        old[_TOTAL], old[_OWN], old[_UNMATCHED], old[_HITS] = totals(state)
        chain.stamps[2 * choice], chain.stamps[2 * choice + 1] = counts[MOVES], entry
    gain = total - old[_TOTAL]
    log_ratio = gain - (unmatched - old[_UNMATCHED]) - (own - old[_OWN] if jump == 0 else 0.0)
    if not accepts(source, chain, log_ratio, hits - old[_HITS], growth):
        return False
    exchange(source, model, chain, choice, entry, words)
    if switching:
        routines.commit(source, state, choice, entry)
    chain.numbers[JOINT] += gain
    chain.numbers[JOINT_HITS] += hits - old[_HITS]
    old[_TOTAL], old[_OWN], old[_HITS] = total, own, hits
    chain.stamps[2 * choice] = counts[MOVES]
    if not abs(gain) < _ROUGH:
        rescore(source, model, chain)
    return True


def totals(state: Floats) -> tuple[float, float, float, float]:
    return state[PRIOR] + state[LIKELIHOOD], state[OWN], state[UNMATCHED], state[HITS]


def exchange(
    source: Source, model: MHRoutines, chain: MHState, choice: int, entry: int, words: Ints
) -> None:
    for place in range(len(words)):
        words[place], chain.held[place] = chain.held[place], words[place]
    if model.sites.feeding[choice]:
        model.routines.update_recurrences(source, chain.state, choice, entry)


def accepts(source: Source, chain: MHState, log_ratio: float, hits: float, growth: float) -> bool:
    """Decide on a move that hits so many more point masses and makes so many more choices."""
    if growth != 0 and not chain.counts[SWEEPING]:
        log_ratio -= log(1 + growth / (chain.counts[MADE] + 1))
    if hits < 0 or not (hits > 0 or log_ratio >= 0 or log_ratio > log(source.uniform())):
        return False
    chain.counts[MOVES] += 1
    chain.counts[MADE] += int(growth)
    return True


def note_possible_fault(model: MHRoutines, chain: MHState, state: Floats) -> None:
    """Set aside a run that scored NaN or +inf, unless it died first, for Python to explain."""
    if not chain.counts[POSSIBLE_FAULT] and model.ordered_density(state) != -INF:
        chain.spare[:] = state
        chain.counts[POSSIBLE_FAULT] = 1


def rescore(source: Source, model: MHRoutines, chain: MHState) -> float:
    """Work out the whole run's density afresh, and give its likelihood."""
    state = chain.state
    model.routines.score(source, state, len(model.sites.offsets), 0)
    chain.numbers[JOINT], chain.numbers[JOINT_HITS] = state[PRIOR] + state[LIKELIHOOD], state[HITS]
    return float(state[LIKELIHOOD])


def restart(source: Source, model: MHRoutines, chain: MHState, chance: float = 1.0) -> None:
    """Score the run afresh and, with some chance, propose a whole new one from the prior."""
    routines, spare, whole = model.routines, chain.spare, len(model.sites.offsets)
    if chain.counts[MOVES] > 0 and chain.stamps[2 * whole] != chain.counts[MOVES]:
        chain.scores[4 * whole] = rescore(source, model, chain)
        chain.stamps[2 * whole] = chain.counts[MOVES]
        if not chain.numbers[JOINT] < INF:
            note_possible_fault(model, chain, chain.state)
    if chain.counts[POSSIBLE_FAULT] or (chance < 1 and source.uniform() > chance):
        return
    routines.draw(source, spare, whole, 0)
    routines.score(source, spare, whole, 0)
    joint = spare[PRIOR] + spare[LIKELIHOOD]
    if not joint < INF:
        note_possible_fault(model, chain, spare)
    if not abs(joint) < INF:
        return
    routines.count_active(source, spare, whole, 0)
    growth = spare[ACTIVE] - chain.counts[MADE]
    log_ratio = spare[LIKELIHOOD] - chain.scores[4 * whole] if chain.counts[MOVES] > 0 else INF
    if accepts(source, chain, log_ratio, spare[HITS] - chain.numbers[JOINT_HITS], growth):
        chain.state[:] = spare
        chain.numbers[JOINT], chain.numbers[JOINT_HITS] = joint, spare[HITS]
