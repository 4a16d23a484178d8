"""The scans of parallel tempering on traces of either back end, in the subset that compiles.

Each rung takes steps of `rmh`, and leaps. A scan keeps its place in `counts`, so it can be taken up
again after a fault, or after a collection of memory.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from ....stdlib.numeric import INF, log
from ....stdlib.random import Source
from ..mcmc.single_site import SiteMoves, step_choice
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

TOP_LEAPS, OTHER_LEAPS = 3, 0.4
"""The leaps in a scan: on the top rung, and on average on each other."""
ALPHA = 0.8
MOST_RESTARTS = 8
"""The bottom rung tries so many runs of the prior in a scan, to find one that is possible."""
GROWTH = 20
"""A leap may not make the rest of a run so many times longer."""
WILDEST_WHOLE, WILDEST_REAL = 30.0, 100.0
"""The most that a leap may change a number's own log density. A run from further out, such as a
loop of a thousand passes where three are usual, might never end."""
FORMS = 62
"""A set of `sample` forms is the bits of an int. Any further forms share these numbers."""
RUNG, MOVE, STEPS, ROUND_LENGTH, TRIED, PICKED = range(6)
"""Of `counts`. The length of the round is 0 once tuning is over. The last is a step's choice."""
RESTARTING, TAKING_UP, FIRST_STEP = range(3)
"""The first moves on a rung."""


class TraceRungs(NamedTuple):
    landmarks: Any
    visits: Any
    """For each rung and form, a table, and some values that were visited or else NaN."""
    tally: Any
    counts: Any


class ReplicaRuns(Protocol):
    """The runs of the replicas. One at a time is taken up, and an index is of its choices."""

    def begin_move(self) -> None: ...

    def restart(self, replica: int) -> bool:
        """Replace a run by one from the prior, if that is possible and hits no fewer masses."""

    def take_up(self, replica: int, power: float) -> None: ...

    def put_down(self, replica: int) -> tuple[int, float]:
        """Keep the run, and give the point masses and the log likelihood that it observed."""

    def site_moves(self, rung: int) -> SiteMoves: ...
    def count(self) -> int: ...
    def choice(self, index: int) -> tuple[Any, Any, Any]:
        """A choice's pause, value and log density."""

    def form_of(self, pause: Any) -> int: ...
    def has_ended(self, pause: Any) -> bool: ...
    def has_real_family(self, pause: Any) -> bool: ...
    def draw(self, pause: Any) -> Any: ...
    def score(self, pause: Any, value: Any) -> Any: ...
    def draw_listed(self, pause: Any) -> tuple[bool, Any]:
        """Whether a choice has few values, and if so one of them, all being equally likely."""

    def is_real(self, value: Any) -> bool: ...
    def real_of(self, value: Any) -> float: ...
    def value_of(self, real: float) -> Any: ...
    def added(self, value: Any, step: float) -> Any: ...

    def open_proposal(self, index: int) -> None:
        """Begin a run that differs from this choice on."""

    def take_match(self, pause: Any, needs_same_law: bool) -> int:
        """The first later choice that is left with this address, if it is to be kept, or -1."""

    def was_kept(self, index: int) -> bool: ...

    def log_gain(self, index: int, pause: Any, value: Any, score: Any) -> float:
        """A new log density less a choice's own, or -inf if they hit different point masses."""

    def extend(self, pause: Any, value: Any, score: Any) -> Any:
        """Add a choice to the proposed run, and give the next pause."""

    def close_proposal(self, end: Any) -> float:
        """The change in the log likelihood. It is infinite if the point masses hit differ."""

    def accept(self) -> None: ...


def scan(runs: ReplicaRuns, source: Source, rungs: TraceRungs, ladder: Ladder) -> None:
    """Move every rung and offer swaps. The top rung's run is left taken up."""
    counts, top = rungs.counts, len(ladder.powers) - 1
    while counts[RUNG] <= top:
        rung, move, first_leap = counts[RUNG], counts[MOVE], FIRST_STEP + counts[STEPS]
        runs.begin_move()
        if FIRST_STEP <= move < first_leap:
            # The ratio of a move counts the restart among the picks, so it is picked and skipped.
            counts[PICKED] = index = int(source.uniform() * (runs.count() + 1)) - 1
            if index >= 0:
                step_choice(runs.site_moves(rung), source, index, ALPHA, counts[ROUND_LENGTH] > 0)
        elif move == RESTARTING:
            if rung == 0:
                is_possible = runs.restart(ladder.replicas[0])
                ladder.counts[POSSIBLE_DRAWS] += int(is_possible)
                ladder.counts[PRIOR_DRAWS] += 1
                counts[TRIED] += 1
                move -= int(not is_possible and counts[TRIED] < MOST_RESTARTS)
        elif move == TAKING_UP:
            runs.take_up(ladder.replicas[rung], float(ladder.powers[rung]))
        elif move < first_leap + (TOP_LEAPS if rung == top else 1):
            if runs.count() > 0 and (rung == top or source.uniform() < OTHER_LEAPS):
                leap(runs, source, rungs, float(ladder.powers[rung]))
        else:
            ladder.hits[rung], ladder.likelihoods[rung] = runs.put_down(ladder.replicas[rung])
            if counts[ROUND_LENGTH] > 0:
                slot = int(ladder.counts[SCANS]) * VISITS // counts[ROUND_LENGTH]
                note_visit(runs, rungs, rung, slot % VISITS)
            counts[RUNG], move = rung + 1, -1
        counts[MOVE] = move + 1
    counts[RUNG] = counts[TRIED] = 0
    swap_rungs(source, ladder)


def note_visit(runs: ReplicaRuns, rungs: TraceRungs, rung: int, slot: int) -> None:
    for index in range(runs.count()):
        pause, value, _ = runs.choice(index)
        form = runs.form_of(pause)
        if runs.is_real(value):
            rungs.visits[(rung * FORMS + form) * VISITS + slot] = runs.real_of(value)


def _table(rungs: TraceRungs, form: int) -> Any:
    first = (rungs.counts[RUNG] * FORMS + form) * TABLE_SIZE
    return rungs.landmarks[first : first + TABLE_SIZE]


def _count_members(forms: int) -> int:
    count = 0
    while forms != 0:
        count, forms = count + 1, forms & forms - 1
    return count


def leap(runs: ReplicaRuns, source: Source, rungs: TraceRungs, power: float) -> None:
    """Move one choice far. Each `sample` form is as likely to be picked, however often it is met.
    A later choice is drawn if it is new or, in some leaps, if its law has changed."""
    count, tally, forms = runs.count(), rungs.tally, 0
    for at in range(count):
        form = runs.form_of(runs.choice(at)[0])
        tally[form] = tally[form] + 1 if forms >> form & 1 == 1 else 1
        forms |= 1 << form
    index, left, earlier = -1, source.uniform() * _count_members(forms), 0
    while (left > 0.0) & (index < count - 1):
        index += 1
        form = runs.form_of(runs.choice(index)[0])
        left, earlier = left - 1.0 / tally[form], earlier | 1 << form
    value, score, log_ratio = _far_value(
        runs, source, _table(rungs, form), runs.site_moves(rungs.counts[RUNG]), index
    )
    if not log_ratio > -INF:
        return
    end, log_rest, later, repeats = _regenerate(runs, source, rungs, index, value, score)
    if not log_rest > -INF:
        return
    for at in range(index + 1):
        repeats += int(runs.form_of(runs.choice(at)[0]) == form)
    odds = _count_members(forms) * tally[form] / (_count_members(earlier | later) * repeats)
    if log_ratio + log_rest + log(odds) + power * runs.close_proposal(end) > log(source.uniform()):
        runs.accept()


def _far_value(
    runs: ReplicaRuns, source: Source, table: Any, moves: SiteMoves, index: int
) -> tuple[Any, Any, float]:
    """A new value for a choice, its log density, and its own part of the log acceptance ratio."""
    pause, old, _ = runs.choice(index)
    is_listed, value = runs.draw_listed(pause)
    way, log_ratio, wildest = source.uniform(), 0.0, WILDEST_REAL
    is_drawn = not is_listed and (way >= BY_STRIDE or not moves.can_shift(index))
    if is_listed:
        wildest = INF
    elif is_drawn:
        value = runs.draw(pause)
    elif moves.is_whole(index):
        value, wildest = runs.added(old, whole_stride(source)), WILDEST_WHOLE
    elif way < TO_LANDMARK:
        real = draw_near_landmark(source, table)
        value = runs.value_of(real)
        log_ratio = landmark_log_density(table, runs.real_of(old))
        log_ratio -= landmark_log_density(table, real)
    else:
        first, second = runs.real_of(runs.draw(pause)), runs.real_of(runs.draw(pause))
        value = runs.added(old, stride(source, first, second))
    score = runs.score(pause, value)
    if value is old or not score > -INF:
        return value, score, -INF
    gain = 0.0 if is_drawn else runs.log_gain(index, pause, value, score)
    return value, score, log_ratio + gain if abs(gain) < wildest else -INF


def _regenerate(
    runs: ReplicaRuns, source: Source, rungs: TraceRungs, index: int, value: Any, score: Any
) -> tuple[Any, float, int, int]:
    """Run on from a choice's new value. Gives the end, and for the later choices their part of the
    log acceptance ratio, their forms, and how many have the form of the first.

    In some leaps, the first real number that each form draws is put near a landmark.
    """
    redrawing, offering = source.uniform() < 0.6, source.uniform() < 0.5
    first, length = runs.choice(index)[0], runs.count() - index
    log_ratio, made, forms, repeats, offered, picked = 0.0, 1, 0, 0, 0, runs.form_of(first)
    runs.open_proposal(index)
    pause = runs.extend(first, value, score)
    while not runs.has_ended(pause):
        form, match, is_offer = runs.form_of(pause), runs.take_match(pause, redrawing), False
        made, forms, repeats = made + 1, forms | 1 << form, repeats + int(form == picked)
        if match >= 0:
            value = runs.choice(match)[1]
        elif offering and offered >> form & 1 == 0 and runs.has_real_family(pause):
            real = draw_near_landmark(source, _table(rungs, form))
            value, offered, is_offer = runs.value_of(real), offered | 1 << form, True
        else:
            value = runs.draw(pause)
        score = runs.score(pause, value)
        if match >= 0:
            log_ratio += runs.log_gain(match, pause, value, score)
        elif is_offer:
            log_ratio += _offer_gain(_table(rungs, form), runs.real_of(value), float(score))
        if not (score > -INF and log_ratio > -INF) or made > GROWTH * (length + GROWTH):
            return pause, -INF, 0, 0
        pause = runs.extend(pause, value, score)
    # The leap back must obey the same limits, and make the same offers.
    offered, is_possible = 0, length <= GROWTH * (made + GROWTH)
    for at in range(index + 1, runs.count() if offering else 0):
        before, value, score = runs.choice(at)
        form = runs.form_of(before)
        if offered >> form & 1 == 0 and not runs.was_kept(at) and runs.has_real_family(before):
            back = _offer_gain(_table(rungs, form), runs.real_of(value), float(score))
            log_ratio, offered = log_ratio - back, offered | 1 << form
            is_possible &= abs(back) < INF
    return pause, log_ratio if is_possible else -INF, forms, repeats


def _offer_gain(table: Any, real: float, score: float) -> float:
    return score - landmark_log_density(table, real) if score > -WILDEST_REAL else -INF
