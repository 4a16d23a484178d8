"""A trace in arrays, and the moves of `traces/trace.py` on it, in the typed subset."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ....stdlib.numeric import INF, NAN, log, log1p
from ...llvm import Floats, Ints
from ...native import words as w
from ...native.linkage import in_python, routine
from ...native.runtime.calls import has_ended, hits_at, resume, start
from ...native.runtime.distributions import draw, score
from ...native.words import Word, at, floats_at, is_record, size_of, source_in

RESTART = -1
COUNT, FIRST, STOP, FRESH, MASK, CREDIT, MOVES, TAKEN, ROW, MARKED, WRITTEN, ADAPTING = range(12)
"""Of `counts`: the choices of the run, and the span that so many fresh ones would replace."""
END, PROPOSED_END, BEST_END = range(3)
LOG_JOINT, GAIN, BEST, TEMPERATURE, ALPHA = range(5)


class ChoiceArrays(NamedTuple):
    """For each choice, the pause before it, its value, and its log density."""

    pauses: Ints
    values: Ints
    scores: Floats


class NativeTrace(NamedTuple):
    run: ChoiceArrays
    fresh: ChoiceArrays
    """The choices of the last `update`."""
    counts: Ints
    ends: Ints
    numbers: Floats
    buckets: Ints
    """A hash table from addresses to the old choices that are not yet matched, with `links`."""
    links: Ints


def new_trace(capacity: int, old: NativeTrace | None = None) -> NativeTrace:
    """An empty trace, or a copy of one with room for more choices. `capacity` is a power of 2."""
    run, fresh = (
        ChoiceArrays(np.zeros(capacity, np.int64), np.zeros(capacity, np.int64), np.zeros(capacity))
        for _ in range(2)
    )
    links = np.zeros(2 * capacity, np.int64), np.zeros(capacity, np.int64)
    if old is None:
        numbers = np.array([0.0, 0.0, -INF, 1.0, 0.0])
        return NativeTrace(
            run, fresh, np.zeros(16, np.int64), np.zeros(3, np.int64), numbers, *links
        )
    for new, kept in zip(run, old.run, strict=True):
        new[: len(kept)] = kept
    return NativeTrace(run, fresh, old.counts, old.ends, old.numbers, *links)


def trace_roots(trace: NativeTrace) -> list[Ints]:
    count = trace.counts[COUNT]
    trace.ends[PROPOSED_END] = w.NIL
    return [trace.run.pauses[:count], trace.run.values[:count], trace.ends]


def weight_at(pause: Word) -> float:
    return floats_at(pause)[w.LOG_WEIGHT]


def hits_by_choice(machine: int, law: Word, value: Word) -> int:
    """The point masses that a value hits, once it has been scored."""
    kind = at(law)[0] & 255
    if (at(machine)[w.CHOSEN_HITS] != 0) & ((kind == w.OBJECT) | (kind == w.ATOM_DRAW)):
        return in_python(machine, "count_hits", law, value)
    return 0


def is_kept(pause: Word, before: Word) -> bool:
    family = at(at(pause)[w.DISTRIBUTION])[w.FAMILY]
    return (family != 0) & (family == at(at(before)[w.DISTRIBUTION])[w.FAMILY])


def has_same_parameters(new: Word, old: Word) -> bool:
    if new == old:
        return True
    if (at(new)[0] & 255 != w.SCALAR) | (at(new)[0] != at(old)[0]):
        return False
    for place in range(w.PARAMETERS, size_of(new)):
        if at(new)[place] != at(old)[place]:
            return False
    return True


@routine
def same_records(machine: int, new: Word, old: Word, first: int, depth: int) -> bool:
    """Whether two records surely hold the same values from a field on, judged cheaply."""
    if (at(new)[0] != at(old)[0]) | (at(new)[1] != at(old)[1]):
        return False
    raw = at(new)[0] >> 8 & 255
    for place in range(first, size_of(new)):
        one, other = at(new)[place], at(old)[place]
        if one != other:
            if not (is_record(one) & is_record(other) & (depth > 0) & (place > raw)):
                return False
            if at(one)[0] & 255 == w.NUMBERS or size_of(one) > 16:
                return False
            if size_of(one) < 2 or not same_records(machine, one, other, 1, depth - 1):
                return False
    return True


def index_leftovers(trace: NativeTrace, first: int, count: int) -> int:
    """Chain the old choices from `first` on by address, earliest first, and return the mask."""
    mask = 1
    while mask < count - first:
        mask += mask + 1
    trace.buckets[: mask + 1] = -1
    for place in range(count - 1, first - 1, -1):
        bucket = at(trace.run.pauses[place])[w.ADDRESS] >> 20 & mask
        trace.links[place], trace.buckets[bucket] = trace.buckets[bucket], place
    return mask


def take_leftover(trace: NativeTrace, address: int, mask: int) -> int:
    bucket, earlier = address >> 20 & mask, -1
    place: int = trace.buckets[bucket]
    while place >= 0 and at(trace.run.pauses[place])[w.ADDRESS] != address:
        earlier, place = place, trace.links[place]
    if place >= 0:
        if earlier < 0:
            trace.buckets[bucket] = trace.links[place]
        else:
            trace.links[earlier] = trace.links[place]
    return place


def update(machine: int, trace: NativeTrace, index: int, value: Word) -> float:
    """Run again with a new value for one choice, or from the start with all choices new.

    Returns the log acceptance ratio, less the choice's own part, or -inf if the new run has no
    weight. The trace is unchanged until `accept` is called. Until then a fresh score is NaN.
    """
    old, fresh, counts = trace.run, trace.fresh, trace.counts
    count: int = counts[COUNT]
    stop, made, mask, check_at, gain, log_ratio = count, 0, 0, 0, 0.0, 0.0
    hits = 0
    if index == RESTART:
        index, following = 0, count
        for place in range(count):
            gain -= weight_at(old.pauses[place])
        pause = start(machine)
    else:
        following, made = index + 1, 1
        fresh.pauses[0], fresh.values[0], fresh.scores[0] = old.pauses[index], value, NAN
        pause = resume(machine, old.pauses[index], value)
        counts[CREDIT] += 1
        check_at = following + 1 if (counts[CREDIT] >= 0) & (count > following + 2) else 0
    while not has_ended(pause):
        law, match = at(pause)[w.DISTRIBUTION], -1
        gain += weight_at(pause)
        if following < count:
            # While the two runs keep in step, the matching old choice is simply the next one.
            if at(pause)[w.ADDRESS] == at(old.pauses[following])[w.ADDRESS]:
                match = following
                gain -= weight_at(old.pauses[following])
                following += 1
            else:
                mask = index_leftovers(trace, following, count)
                while following < count:
                    gain -= weight_at(old.pauses[following])
                    following += 1
        if mask != 0:
            match = take_leftover(trace, at(pause)[w.ADDRESS], mask)
        is_same = match >= 0 and has_same_parameters(law, at(old.pauses[match])[w.DISTRIBUTION])
        if match >= 0 and is_kept(pause, old.pauses[match]):
            value, density = old.values[match], old.scores[match]
            if not is_same:
                density = score(machine, law, value)
                if not density > -INF:
                    trace.ends[PROPOSED_END] = w.NIL
                    return -INF
                log_ratio += density - old.scores[match]
                was = at(old.pauses[match])[w.DISTRIBUTION]
                hits += hits_by_choice(machine, law, value) - hits_by_choice(machine, was, value)
        else:
            value, density, check_at = draw(machine, law), NAN, 0
        if index + made + count - following >= len(fresh.pauses):
            in_python(machine, "grow_arrays")
        fresh.pauses[made], fresh.values[made], fresh.scores[made] = pause, value, density
        made += 1
        if (following == check_at) & (check_at > 0) & (mask == 0):
            # If the new run has reached the old one's state, the rest must be the same. A match
            # earns credit and a mismatch spends it, so needless comparisons become rare.
            if same_records(machine, pause, old.pauses[match], w.WAITING, 4):
                counts[CREDIT] = min(counts[CREDIT] + 50 * (count - following), 5000)
                pause, stop = trace.ends[END], following
                break
            counts[CREDIT] -= 50
            check_at = 2 * following - index if counts[CREDIT] >= 0 else 0
        pause = resume(machine, pause, value)
    trace.ends[PROPOSED_END] = pause
    if weight_at(pause) == -INF:
        return -INF
    for place in range(following, stop):
        gain -= weight_at(old.pauses[place])
    gain += weight_at(pause) - (0.0 if trace.ends[END] == w.NIL else weight_at(trace.ends[END]))
    counts[FIRST], counts[STOP], counts[FRESH], trace.numbers[GAIN] = index, stop, made, gain
    hits += 0 if trace.ends[END] == w.NIL else hits_at(pause) - hits_at(trace.ends[END])
    if hits != 0:
        return INF if hits > 0 else -INF
    growth = index + made - stop
    log_ratio += gain * trace.numbers[TEMPERATURE]
    return float(log_ratio - log1p(growth / (count + 1)) if growth != 0 else log_ratio)


def accept(machine: int, trace: NativeTrace) -> None:
    """Make the last update the present run."""
    run, fresh, counts = trace.run, trace.fresh, trace.counts
    first, stop, made, gain = counts[FIRST], counts[STOP], counts[FRESH], trace.numbers[GAIN]
    for place in range(made):
        if fresh.scores[place] != fresh.scores[place]:
            law = at(fresh.pauses[place])[w.DISTRIBUTION]
            fresh.scores[place] = score(machine, law, fresh.values[place])
    is_whole = (first == 0) & (stop == counts[COUNT])
    if is_whole:
        # A running sum would never lose the rounding error of a very unlikely first run.
        gain, trace.numbers[LOG_JOINT] = weight_at(trace.ends[PROPOSED_END]), 0.0
    else:
        for place in range(first, stop):
            gain -= run.scores[place]
    for place in range(made):
        gain += fresh.scores[place] + (weight_at(fresh.pauses[place]) if is_whole else 0.0)
        run.pauses[first + place] = fresh.pauses[place]
        run.values[first + place] = fresh.values[place]
        run.scores[first + place] = fresh.scores[place]
    counts[COUNT] += first + made - stop
    if trace.ends[END] != w.NIL and hits_at(trace.ends[PROPOSED_END]) > hits_at(trace.ends[END]):
        trace.numbers[BEST] = -INF
    trace.ends[END] = trace.ends[PROPOSED_END]
    trace.numbers[LOG_JOINT] += gain


def generate(machine: int, trace: NativeTrace, given: Ints) -> bool:
    """Make a run whose first choices are given, and accept it if it has any weight."""
    counts, fresh, pause, made = trace.counts, trace.fresh, start(machine), 0
    trace.ends[PROPOSED_END] = w.NIL
    while not has_ended(pause):
        if made + 1 >= len(fresh.pauses):
            in_python(machine, "grow_arrays")
        law = at(pause)[w.DISTRIBUTION]
        value = given[made] if made < len(given) else draw(machine, law)
        fresh.pauses[made], fresh.values[made] = pause, value
        fresh.scores[made] = score(machine, law, value)
        if not fresh.scores[made] > -INF:
            return False
        pause, made = resume(machine, pause, value), made + 1
    trace.ends[PROPOSED_END] = pause
    if weight_at(pause) > -INF:
        counts[FIRST], counts[STOP], counts[FRESH] = 0, counts[COUNT], made
        accept(machine, trace)
    return weight_at(pause) > -INF


def log_density_gain(machine: int, trace: NativeTrace, index: int, value: Word) -> float:
    """The change in a choice's own log density if it had another value."""
    law = at(trace.run.pauses[index])[w.DISTRIBUTION]
    return float(score(machine, law, value) - trace.run.scores[index])


def move(machine: int, trace: NativeTrace, index: int, value: Word, log_ratio: float) -> bool:
    """One MH step: propose an `update`, and return whether it was accepted."""
    log_ratio += update(machine, trace, index, value)
    if log_ratio >= 0.0 or (log_ratio > -40.0 and log_ratio > log(source_in(machine).uniform())):
        accept(machine, trace)
        return True
    return False
