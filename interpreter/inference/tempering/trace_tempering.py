"""`parallel-tempering` on traces. Each rung takes steps of `rmh`, and leaps."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from math import floor, log
from typing import Any

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import MISSING, Value, Vector, vector_of
from ....stdlib.weights import LogWeight, parts
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...posterior.kept_choices import Kept, chosen_in
from ...runtime.error_positions import located
from ...runtime.pauses import ADDRESS, DISTRIBUTION, LOG_WEIGHT, RESULT, Pause, site_of
from ..mcmc.trace_mh import RMH
from ..traces.event_recorder import Tracer
from ..traces.initial_runs import initial_choices
from ..traces.trace import Choice
from ..traces.trace_snapshots import FrozenTrace, generate
from . import long_range_proposals
from .ladder import POSSIBLE_DRAWS, PRIOR_DRAWS, SCANS, swap_rungs
from .parallel_tempering import ParallelTempering
from .scan_costs import runs_on_traces, steps_on_traces

TOP_LEAPS, OTHER_LEAPS = 3, 0.4
"""The leaps in a scan: on the top rung, and on average on each other."""
MOST_LISTED = 1000
GROWTH = 20
"""A leap may not make the rest of a run so many times longer."""
WILDEST = {int: 30.0, float: 100.0}
"""The most that a leap may change a number's own log density. A run from further out, such as a
loop of a thousand passes where three are usual, might never end."""


class _TooWild(Exception):
    """A leap has passed a limit, and is rejected."""


@dataclass
class TraceRung:
    """What one rung has learned: step sizes by address, and visits and landmarks by form."""

    sizes: dict[Any, tuple[float, int]] = field(default_factory=dict)
    visits: dict[Any, dict[int, float]] = field(default_factory=dict)
    visited: dict[Any, dict[int, float]] = field(default_factory=dict)
    """The visits as they were when the round began."""
    landmarks: dict[Any, Any] = field(default_factory=dict)


class TraceTempering(ParallelTempering, RMH):
    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_temperatures: int = 20,
        initial: Value = None,
    ) -> None:
        """`number_of_temperatures` is the most that it may choose."""
        super().__init__(model, source, alpha=0.8, initial=initial)
        self.limit_rungs(number_of_temperatures)
        self.runs: list[FrozenTrace] = []
        """The run of each replica."""
        self.rungs: list[TraceRung] = []
        self.local_steps = 1

    def initial_starts(self) -> list[Any]:
        return [Vector(tuple(initial_choices(self, self.initial)))] if self.initial else []

    def draw_from_prior(self) -> tuple[float, Any]:
        with located(self.model.query.position):
            run = generate(self, self.start(self.run))
        return (float(_likelihood(run)), run) if run.log_joint > -INF else (-INF, run.end[RESULT])

    def replay(self, choices: Any) -> tuple[float, Any]:
        values = iter(choices if isinstance(choices, Vector) else chosen_in(choices))
        with suppress(LambethError), located(self.model.query.position):
            run = generate(self, self.start(self.run), lambda _: next(values, MISSING))
            return float(_likelihood(run)) if run.log_joint > -INF else -INF, run
        return -INF, None

    def place(self, runs: Sequence[FrozenTrace]) -> None:
        self.runs, self.rungs = [*runs], [TraceRung() for _ in runs]
        values = iter([choice[1] for choice in runs[-1].choices])
        events = []
        with suppress(LambethError):
            events = Tracer(self.model, self.source).trace(lambda *_: next(values, MISSING)).events
        observed = [each.value for each in events if each.site.kind == "observe"]
        numbers = [each for each in observed if type(each) in (int, float) and abs(each) < 1e100]
        self.data = long_range_proposals.data_landmarks(np.array(numbers, float))
        for slot, run in enumerate(runs):
            for rung in self.rungs:
                _note_visit(rung, run, slot % long_range_proposals.VISITS)
        self.rearrange(range(len(runs)))

    def rearrange(self, rungs: Sequence[int]) -> None:
        self.runs = [self.runs[self.ladder.replicas[at]] for at in rungs]
        self.rungs = [
            TraceRung(
                {address: (size, min(tries, 20)) for address, (size, tries) in old.sizes.items()},
                {form: dict(visited) for form, visited in old.visits.items()},
                old.visits,
            )
            for old in map(self.rungs.__getitem__, rungs)
        ]
        self.local_steps = steps_on_traces(max(len(run.choices) for run in self.runs[-3:]))

    def take_steps(self, count: int, thin: int, kept: Kept | None) -> Draws:
        tops = []
        for taken in range(1, count * thin + 1):
            top = self._scan()
            if top.log_joint > self.best[0]:
                self.best = top.log_joint, top.end
            if taken % thin == 0:
                tops.append(top)
        draws = self.draws([top.end for top in tops])
        draws.extras["lp"] = np.array([float(top.log_joint) for top in tops])
        if kept:
            histories = ([choice[1] for choice in tops[row].choices] for row in kept.rows)
            kept.choices = kept.with_histories(histories).choices
        draws.best = self.best[0], self.result(self.best[1])
        return draws

    def _scan(self) -> FrozenTrace:
        ladder, uniform = self.ladder, self.source.uniform
        places = zip(self.rungs, ladder.powers.tolist(), ladder.replicas.tolist(), strict=True)
        for at, (rung, power, replica) in enumerate(places):
            run, is_top = self.runs[replica], rung is self.rungs[-1]
            run = self._walk(
                rung, run if at else self._restart(run), power, is_top and self.watching
            )
            for _ in range(TOP_LEAPS if is_top else uniform() < OTHER_LEAPS):
                try:
                    run = self._leap(rung, run, power)
                except Exception:  # A fault so far out may be in no run that matters.
                    continue
            if self.adapting:
                _note_visit(
                    rung,
                    run,
                    ladder.counts[SCANS] * long_range_proposals.VISITS // self.round_length,
                )
            ladder.hits[at], ladder.likelihoods[at] = parts(_likelihood(run))
            self.runs[replica] = run
        top: FrozenTrace = self.runs[ladder.replicas[-1]]
        swap_rungs(self.source, ladder)
        return top

    def _restart(self, old: FrozenTrace) -> FrozenTrace:
        """On the bottom rung, any possible run of the prior is accepted."""
        self.ladder.counts[PRIOR_DRAWS] += 1
        try:
            likelihood, run = self.draw_from_prior()
        except LambethError as fault:
            if self.is_strict and not self.is_overflow(fault):
                raise
            return old
        if likelihood > -INF and parts(run.log_joint)[0] >= parts(old.log_joint)[0]:
            self.ladder.counts[POSSIBLE_DRAWS] += 1
            return run  # type: ignore[no-any-return]
        return old

    def _walk(self, rung: TraceRung, old: FrozenTrace, power: float, watching: bool) -> FrozenTrace:
        trace, uniforms, moved = self.trace, self.source.uniforms, False
        old.restore(trace)
        trace.temperature, self.sizes = power, rung.sizes
        for _ in range(self.local_steps):
            # The ratio of a move counts the restart among the picks, so it is picked and skipped.
            if (index := floor(next(uniforms) * (len(trace.choices) + 1)) - 1) < 0:
                continue
            try:
                moved |= self.propose_step(index)
            except Exception:
                if watching:
                    self._examine_step(index)
        if not moved:
            return old
        # A running total keeps the rounding error of each very unlikely run that it has passed.
        joint = sum([choice[2] for choice in trace.choices], trace.log_weight)
        if parts(joint)[0] < parts(old.log_joint)[0]:
            return old
        return FrozenTrace(tuple(trace.choices), trace.end, joint)

    def _examine_step(self, index: int) -> None:
        (pause, old, old_score), tried = self.trace.choices[index], self.run.choices[:1]
        new = tried[0][1] if tried else old

        def log_ratio_at(share: float) -> float:
            value = old + share * (new - old) if type(old) is type(new) is float else new
            if not (score := pause[DISTRIBUTION].score(value)) > -INF:
                return -INF
            with located(self.model.query.position):
                log_ratio = self.trace.update(index, value, score)
            return -INF if log_ratio is None else float(log_ratio + score - old_score)

        self.examine(log_ratio_at)

    def _leap(self, rung: TraceRung, old: FrozenTrace, power: float) -> FrozenTrace:
        """Move one choice far. Each `sample` form is as likely to be picked, however often it is
        met. A later choice is drawn if it is new or, in some leaps, if its law has changed."""
        source, forms = self.source, _by_form(old.choices)
        if not forms:
            return old
        form = [*forms][source.below(len(forms))]
        index = forms[form][source.below(len(forms[form]))]
        value, log_ratio = self._far_value(rung, old.choices[index])
        if log_ratio == -INF:
            return old
        rest, log_rest = self._regenerate(rung, old.choices[index:], value)
        if rest.log_joint == -INF:
            return old
        log_ratio += log_rest
        choices = old.choices[:index] + rest.choices
        head = sum([choice[2] + choice[0][LOG_WEIGHT] for choice in old.choices[:index]], 0.0)
        new = FrozenTrace(choices, rest.end, head + rest.log_joint)
        after = _by_form(choices)
        log_ratio += log(len(forms) * len(forms[form]) / (len(after) * len(after[form])))
        hits, gain = parts(_likelihood(new) - _likelihood(old))
        accepted = hits > 0 or (hits == 0 and log_ratio + power * gain > log(source.uniform()))
        return new if accepted else old

    def _regenerate(
        self, rung: TraceRung, old: Sequence[Choice], value: Value
    ) -> tuple[FrozenTrace, LogWeight]:
        """Run on from a new value for the first of some choices. Gives the rest of the run, and
        the later choices' part of the log acceptance ratio."""
        source, first = self.source, old[0][0]
        redrawing, offering = source.uniform() < 0.6, source.uniform() < 0.5
        later: defaultdict[Any, deque[int]] = defaultdict(deque)
        for at in range(1, len(old)):
            later[old[at][0][ADDRESS]].append(at)
        dropped, forms_drawn = dict.fromkeys(range(1, len(old))), set[Any]()
        log_ratio: Any = 0.0
        room = GROWTH * (len(old) + GROWTH)

        def table_for(pause: Pause, forms: set[Any]) -> Any:
            """In some leaps, the first real number that a form draws is put near a landmark."""
            if offering and getattr(pause[DISTRIBUTION], "kind", None) is float:
                is_first = site_of(pause) not in forms
                forms.add(site_of(pause))
                return is_first and self._landmarks(rung, pause)
            return None

        def choose(pause: Pause) -> Value:
            nonlocal log_ratio, room
            if (room := room - 1) < 0:
                raise _TooWild
            if pause is first:
                return value
            law = pause[DISTRIBUTION]
            if queue := later.get(pause[ADDRESS]):
                before, kept, score = old[at := queue.popleft()]
                was = before[DISTRIBUTION]
                alike = law.family is not None and law.family == was.family
                if alike and (law is was or not redrawing or law == was):
                    log_ratio += law.score(kept) - score
                    del dropped[at]
                    return kept
            if not (table := table_for(pause, forms_drawn)):
                return MISSING
            offer = long_range_proposals.draw_near_landmark(source, table)
            if not (score := law.score(offer)) > -WILDEST[float]:
                raise _TooWild
            log_ratio += score - long_range_proposals.landmark_log_density(table, offer)
            return offer

        rest, forms_dropped = generate(self, first, choose), set[Any]()
        # The leap back must obey the same limits.
        if len(old) > GROWTH * (len(rest.choices) + GROWTH):
            raise _TooWild
        for pause, lost, score in map(old.__getitem__, dropped):
            if table := table_for(pause, forms_dropped):
                if not score > -WILDEST[float]:
                    raise _TooWild
                log_ratio -= score - long_range_proposals.landmark_log_density(table, lost)
        return rest, log_ratio

    def _far_value(self, rung: TraceRung, choice: Choice) -> tuple[Value, LogWeight]:
        """A new value for a choice, with its own part of the log acceptance ratio."""
        (pause, old, old_score), source = choice, self.source
        law, way, log_ratio = pause[DISTRIBUTION], source.uniform(), 0.0
        if law.finite and len(values := [*islice(law.support(), MOST_LISTED)]) < MOST_LISTED:
            value = values[source.below(len(values))]
            return value, -INF if value is old else law.score(value) - old_score
        if way >= long_range_proposals.BY_STRIDE or not self.can_step(law, old, old_score):
            return law.sample(source), 0.0
        if type(old) is int:
            value = old + long_range_proposals.whole_stride(source)
        elif way < long_range_proposals.TO_LANDMARK:
            value = long_range_proposals.draw_near_landmark(
                source, table := self._landmarks(rung, pause)
            )
            back, forth = (
                long_range_proposals.landmark_log_density(table, each) for each in (old, value)
            )
            log_ratio = back - forth
        else:
            value = old + long_range_proposals.stride(
                source, law.sample(source), law.sample(source)
            )
        change = law.score(value) - old_score
        return value, log_ratio + change if abs(change) < WILDEST[type(old)] else -INF

    def _landmarks(self, rung: TraceRung, pause: Pause) -> Any:
        """The table of a form. Its bounds may differ between runs, so they are part of the key."""
        key = form, bounds = site_of(pause), pause[DISTRIBUTION].bounds()
        if key not in rung.landmarks:
            if len(rung.landmarks) > MOST_LISTED:
                rung.landmarks.clear()
            visited = np.array([[*rung.visited.get(form, {}).values()]])
            rung.landmarks[key] = long_range_proposals.landmark_table(self.data, bounds, visited)[
                0
            ].tolist()
        return rung.landmarks[key]

    def top_choices(self) -> Vector:
        top = self.runs[self.ladder.replicas[-1]]
        return Vector((vector_of(choice[1] for choice in top.choices),))

    def count_choices(self) -> int:
        return len(self.runs[-1].choices)

    def runs_per_rung(self) -> float:
        return runs_on_traces(self.local_steps - 1)


def _likelihood(run: FrozenTrace) -> LogWeight:
    return sum([choice[0][LOG_WEIGHT] for choice in run.choices], run.end[LOG_WEIGHT])  # type: ignore[no-any-return]


def _by_form(choices: Sequence[Choice]) -> dict[Any, list[int]]:
    forms: dict[Any, list[int]] = {}
    for index, choice in enumerate(choices):
        forms.setdefault(site_of(choice[0]), []).append(index)
    return forms


def _note_visit(rung: TraceRung, run: FrozenTrace, slot: int) -> None:
    for pause, value, _ in run.choices:
        if type(value) is float:
            rung.visits.setdefault(site_of(pause), {})[slot] = value
