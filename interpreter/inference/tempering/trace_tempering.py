"""`parallel-tempering` on the trace engine."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import MISSING, Value
from ....stdlib.weights import LogWeight, Weight, parts
from ...compiler.query_compiler import Model
from ...runtime.error_positions import located
from ...runtime.pauses import ADDRESS, DISTRIBUTION, RESULT, RESUME, Pause, site_of
from ..mcmc.single_site import SiteMoves
from ..mcmc.trace_mh import RMH
from ..traces.trace import Choice
from ..traces.trace_snapshots import FrozenTrace, generate
from .long_range_proposals import VISITS
from .trace_ladder import MOST_TRIES, TraceLadder, listed_value
from .trace_scans import FORMS, ROUND_LENGTH, TraceRungs, note_visit, scan


class TraceTempering(TraceLadder, RMH):
    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_temperatures: int = 20,
        initial: Value = None,
    ) -> None:
        """`number_of_temperatures` is the most that it may choose."""
        super().__init__(model, source, initial=initial)
        self.limit_rungs(number_of_temperatures)
        self.runs = PausedRuns(self)

    def step(self) -> bool:
        self.rungs.counts[ROUND_LENGTH] = self.round_length * self.adapting
        while True:
            try:
                scan(self.runs, self.source, self.rungs, self.ladder)
            except Exception as error:
                self.pass_over(error)
            else:
                return True

    def new_rungs(self, landmarks: Any, visits: Any) -> TraceRungs:
        """Python reads single numbers far faster from a view than from an array."""
        return TraceRungs(*(each.data for each in super().new_rungs(landmarks, visits)))

    def run_with(self, choices: Sequence[Value]) -> tuple[float, Any]:
        values = iter(choices)
        with located(self.model.query.position):
            run = generate(self, self.start(self.run), lambda _: next(values, MISSING))
        return (float(run.log_weight), run) if run.log_joint > -INF else (-INF, run.end[RESULT])

    def hold_runs(self, runs: Sequence[FrozenTrace]) -> None:
        self.runs.held, self.runs.sizes = [*runs], [{} for _ in runs]
        for replica in range(len(runs)):
            self.runs.take_up(replica, 1.0)
            note_visit(self.runs, self.rungs, 0, replica % VISITS)

    def select(self, replicas: Sequence[int], rungs: Sequence[int]) -> None:
        self.runs.held = [self.runs.held[replica] for replica in replicas]
        self.runs.sizes = [
            {address: (size, min(tries, MOST_TRIES)) for address, (size, tries) in sizes.items()}
            for sizes in map(self.runs.sizes.__getitem__, rungs)
        ]

    def choices_of(self, replica: int) -> Sequence[Value]:
        return [choice[1] for choice in self.runs.held[replica].choices]

    def bounds_of_forms(self) -> Sequence[tuple[float, float]]:
        return [law.bounds() for law in self.runs.laws]

    def failed_step(self, index: int) -> tuple[Value, Value]:
        old, tried = self.trace.choices[index][1], self.trace.fresh[:1]
        return old, tried[0][1] if tried else old

    def log_ratio_of(self, index: int, value: Value) -> float:
        pause, _, old_score = self.trace.choices[index]
        if not (score := pause[DISTRIBUTION].score(value)) > -INF:
            return -INF
        with located(self.model.query.position):
            log_ratio = self.trace.update(index, value, score)
        return -INF if log_ratio is None else float(log_ratio + score - old_score)


class PausedRuns:
    """The `ReplicaRuns` of the trace engine."""

    def __init__(self, sampler: TraceTempering) -> None:
        self.sampler, self.trace, self.source = sampler, sampler.trace, sampler.source
        self.held: list[FrozenTrace] = []
        self.sizes: list[dict[Any, tuple[float, float]]] = []
        self.forms: dict[Any, int] = {}
        self.laws: list[Any] = []
        """The first distribution of each form."""

    def begin_move(self) -> None:
        pass

    def restart(self, replica: int) -> bool:
        likelihood, run = self.sampler.draw_from_prior()
        if likelihood == -INF or parts(run.log_weight)[0] < parts(self.held[replica].log_weight)[0]:
            return False
        self.held[replica] = run
        return True

    def take_up(self, replica: int, power: float) -> None:
        self.held[replica].restore(self.trace)
        self.trace.temperature = power

    def put_down(self, replica: int) -> tuple[int, float]:
        # A running total keeps the rounding error of each very unlikely run that it has passed.
        trace, likelihood = self.trace, self.trace.log_weight
        trace.log_joint = sum([choice[2] for choice in trace.choices], likelihood)
        self.held[replica] = FrozenTrace.of(trace)
        return parts(likelihood)

    def site_moves(self, rung: int) -> SiteMoves:
        self.sampler.sizes = self.sizes[rung]
        return self.sampler

    def count(self) -> int:
        return len(self.trace.choices)

    def choice(self, index: int) -> Choice:
        return self.trace.choices[index]

    def form_of(self, pause: Pause) -> int:
        if (form := self.forms.get(site := site_of(pause))) is None:
            form = self.forms[site] = len(self.forms) % FORMS
            self.laws.append(pause[DISTRIBUTION])
        return form

    def has_ended(self, pause: Pause) -> bool:
        return not pause[RESUME]

    def has_real_family(self, pause: Pause) -> bool:
        return getattr(pause[DISTRIBUTION], "kind", None) is float

    def draw(self, pause: Pause) -> Value:
        return pause[DISTRIBUTION].sample(self.source)

    def score(self, pause: Pause, value: Value) -> Any:
        return pause[DISTRIBUTION].score(value)

    def draw_listed(self, pause: Pause) -> tuple[bool, Value]:
        value = listed_value(pause[DISTRIBUTION], self.source.uniform())
        return value is not MISSING, value

    def is_real(self, value: Value) -> bool:
        return type(value) is float

    def real_of(self, value: Value) -> float:
        return float(value)

    def value_of(self, real: float) -> Value:
        return real

    def added(self, value: Value, step: float) -> Value:
        return value + step

    def open_proposal(self, index: int) -> None:
        self.first, self.fresh, self.kept = index, list[Choice](), set[int]()
        self.later: defaultdict[Any, deque[int]] = defaultdict(deque)
        for at in range(index + 1, self.count()):
            self.later[self.trace.choices[at][0][ADDRESS]].append(at)

    def take_match(self, pause: Pause, needs_same_law: bool) -> int:
        if queue := self.later.get(pause[ADDRESS]):
            law, was = pause[DISTRIBUTION], self.choice(at := queue.popleft())[0][DISTRIBUTION]
            is_alike = law.family is not None and law.family == was.family
            if is_alike and (law is was or not needs_same_law or law == was):
                self.kept.add(at)
                return at
        return -1

    def was_kept(self, index: int) -> bool:
        return index in self.kept

    def log_gain(self, index: int, pause: Pause, value: Value, score: Any) -> float:
        gain: LogWeight = score - self.trace.choices[index][2]
        return -INF if isinstance(gain, Weight) else gain

    def extend(self, pause: Pause, value: Value, score: Any) -> Any:
        self.fresh.append((pause, value, score))
        return pause[RESUME](self.sampler.run, pause, value)

    def close_proposal(self, end: Pause) -> float:
        # `put_down` works out the log joint density.
        self.proposed = FrozenTrace((*self.trace.choices[: self.first], *self.fresh), end, 0.0)
        hits, gain = parts(self.proposed.log_weight - self.trace.log_weight)
        return hits * INF if hits else gain

    def accept(self) -> None:
        self.proposed.restore(self.trace)
