"""The facts about a query that `auto` chooses by, from its program and a few of its runs."""

from __future__ import annotations

from contextlib import suppress
from copy import deepcopy
from functools import cached_property, partial
from itertools import compress, pairwise
from math import inf, log
from statistics import fmean, median
from typing import TYPE_CHECKING, NamedTuple

from ....stdlib.distributions.inversion import is_invertible, scalar_kind
from ....stdlib.errors import Degenerate, Overflow, Unsupported
from ....stdlib.noise.streams import NOISE
from ....stdlib.random import Source
from ....stdlib.registry import Effect
from ...compiler.proper_priors import proper_model
from ...compiler.query_compiler import Model
from ...inference.traces.event_recorder import Tracer
from ...inference.traces.runaway_runs import probe_source, runs_away
from ...runtime.clock import now
from ...runtime.time_limit import run_within
from ..algorithms import implementation
from ..plans import STAGING_ALLOWANCE, stage_model
from ..request import Request
from .rare_conditions import fits_in_machine_code
from .work_budget import (
    LINE_SECONDS,
    LONGEST_SECONDS,
    OPERATION_SECONDS,
    SPEED_UPS,
    WorkBudget,
    count_lines,
)

if TYPE_CHECKING:
    from ...graph import Graph
    from ...inference.structural.survey import Survey

PILOT_RUNS = 5
PILOT_SECONDS = 0.05
"""Once the pilot runs have done so much work, no more are made."""
QUICK_SIMULATOR_SECONDS = 1e-3
"""A simulator's run is taken to last at least so long, so that the clock decides nothing for a
quick one."""
FEW_CHOICES, COSTLY_SECONDS = 10, 5e-4
PROBE_RUNS, PROBE_SECONDS = 1000, 4
"""The most runs and work that go into asking whether a simulator's noise need be moved at all."""
SURVEY_RUNS, SURVEY_SECONDS = 200, 0.4
ENUMERATION_SECONDS, SIMULATOR_ENUMERATION_SECONDS, MOST_ENUMERATION_STEPS = 1.5, 10, 20_000
SEQUENCE_LENGTH = 4
"""So many turns from choosing to observing make a run a sequence."""
FIRST_SWEEP = 1_500_000
"""The choices and observations, over all particles, of a first round on the trace engine."""
CHECK_SECONDS, FEWEST_CHECKING = 0.3, 200
"""The usual work of a second opinion on traces, and the fewest scans that are worth taking."""
LONGEST_CHECK_SECONDS = 1.2
"""A second opinion that needs more work is taken only if the answer took as much."""
TEMPERING_ROUNDS = 40
"""About how many runs `tempered-smc` makes for each particle."""


class PilotRun(NamedTuple):
    events: int = 1
    choices: int = 0
    turns: int = 0
    """How often evidence follows a choice."""
    seconds: float = LINE_SECONDS
    log_prior: float = 0.0
    is_adaptable: bool = False
    """Whether each run makes equally many choices, of which all but a simulator's noise are
    few, and scalar or listable, and one is real."""


class ModelFeatures:
    """What is known of a query. Each fact is found out only when a choice turns on it."""

    def __init__(self, model: Model, request: Request, source: Source) -> None:
        self.model = model
        self.engine, self.rejects_failures = request.engine, request.reject_failures
        self.source = source
        self.refusal: Unsupported | None = None
        """What kept the query off the graph engine."""
        self.exact_refusal: Unsupported | None = None
        self.work_to_check = 0.0
        """The work that went into the answer which is to have a second opinion."""
        self.budget = WorkBudget(request, simulates=False)
        self.patience = WorkBudget(request, simulates=self.model.calls_out).patience
        """How long staging, or any one run, may take by the clock."""

    @cached_property
    def graph(self) -> Graph | None:
        if self.engine in (None, "graph"):
            stage = partial(stage_model, self.model, patient=self.engine == "graph")
            try:
                return run_within(STAGING_ALLOWANCE + self.patience, stage)  # type: ignore[no-any-return]
            except Unsupported as error:
                self.refusal = error
        return None

    @property
    def _traced(self) -> Model:
        return proper_model(self.model)

    @property
    def observes(self) -> bool:
        return bool(self.model.effect & Effect.OBSERVE)

    @property
    def is_discrete(self) -> bool:
        """Whether it has a graph in which no choice is continuous."""
        return bool(self.graph and all(each.kind is not float for each in self.graph.choices))

    @property
    def is_continuous(self) -> bool:
        """Whether it has a graph in which every choice is continuous."""
        return bool(self.graph and all(each.kind is float for each in self.graph.choices))

    @property
    def is_logic(self) -> bool:
        """Whether it is recursive, and remembers calls by `mem` or `tabled`."""
        from ...inference.tabling.suitability import remembers_calls

        return self.is_recursive and remembers_calls(self.model)

    @cached_property
    def is_recursive(self) -> bool:
        """Whether it makes choices in a recursion or an open loop, and may be run on traces."""
        from ...inference.tabling.suitability import is_recursive

        return self.engine in (None, "trace") and is_recursive(self.model)

    @cached_property
    def objection_to_gradients(self) -> str | None:
        if not self.graph:
            return "the query has no graph"
        from ...inference.gradient.suitability import objection

        return objection(self.graph)

    @property
    def is_smooth(self) -> bool:
        return not self.objection_to_gradients

    @cached_property
    def sums_out_steps(self) -> bool:
        """Whether gradients sum over a path that moves of single choices leave as it is."""
        from ...inference.gradient.suitability import steps_a_state

        return bool(self.graph and self.is_smooth and steps_a_state(self.graph))

    @property
    def summing_out(self) -> str:
        """What must be said of a smooth density, if some choices are discrete."""
        is_mixed = self.graph and any(each.kind is not float for each in self.graph.choices)
        return " once the discrete choices are summed out" if is_mixed else ""

    @cached_property
    def has_parameters(self) -> bool:
        """Whether a graph has a continuous choice before any evidence. Particles soon lose the
        spread of such a choice."""
        if not self.graph:
            return False
        from ...graph.factors import by_plate, flatten, of_kind
        from ...graph.statements import Choice, Observation

        for _, group in by_plate(flatten(self.graph.body)):
            if of_kind(group, Observation):
                break
            if any(each.statement.kind is float for each in of_kind(group, Choice)):
                return True
        return False

    @property
    def simulates(self) -> bool:
        """Whether its runs call out, so that they may be slow and their work cannot be counted."""
        return self.model.calls_out and not self.graph

    @cached_property
    def runs_away(self) -> bool:
        """Whether some runs of the prior grow without end, so that only a filter can be used."""
        return not self.graph and run_within(self.patience, partial(runs_away, self.model))

    @property
    def is_sequence(self) -> bool:
        return self.pilot.turns >= SEQUENCE_LENGTH

    @property
    def has_few_costly_choices(self) -> bool:
        """Whether runs are too dear to waste, and a proposal could be fitted to every choice."""
        if self.graph or self.model.has_noise or self.runs_away:
            return False
        return self.pilot.is_adaptable and self.pilot.seconds > COSTLY_SECONDS

    @cached_property
    def has_forgiving_noise(self) -> bool:
        """Whether a simulator's noise fits the data often enough to be left to its prior."""
        if not (self.simulates and self.model.has_noise and self.pilot.is_adaptable):
            return False
        from ...inference.particles.adaptive_importance import prior_often_fits

        seconds = min(PROBE_SECONDS, self.budget.seconds / 10)
        runs = min(int(seconds / self.pilot.seconds), PROBE_RUNS)
        probe = partial(prior_often_fits, self._traced, deepcopy(self.source.seed), runs)
        return not self.runs_away and run_within(self.patience, probe)

    @property
    def adapting_particles(self) -> int:
        """The size of a round of `adaptive-importance`. A larger one finds narrower modes."""
        return 600 if self.has_quick_simulator else 200

    @property
    def has_quick_simulator(self) -> bool:
        return self.simulates and self.pilot.seconds <= QUICK_SIMULATOR_SECONDS

    @cached_property
    def filters_parameters(self) -> bool:
        """Whether an open-ended sequence, which conditions may cut short, has static parameters."""
        from ...compiler.guided_parameters import count_parameters
        from ...inference.traces.populations import follow_survivor

        if self.graph or self.simulates or not count_parameters(self.model):
            return False
        if self.is_sequence or self.model.effect & Effect.EFFECTFUL:
            return self.is_sequence
        stages, tries = run_within(self.patience, partial(follow_survivor, self._traced))
        return bool(tries > stages > SEQUENCE_LENGTH)

    @cached_property
    def survey(self) -> Survey | None:
        """The collections, restaurants and trees of a query that has no graph."""
        if self.graph or self.model.calls_out or self.engine not in (None, "trace"):
            return None
        if self.runs_away:
            return None
        from ...inference.structural.survey import survey_query

        with suppress(Overflow):
            # A filter needs fewer of the prior's runs to fit than importance sampling does.
            most = SURVEY_RUNS * (3 if self.is_sequence else 1)
            runs = min(int(SURVEY_SECONDS / self.pilot.seconds), most)
            survey = partial(survey_query, self._traced, Source(deepcopy(self.source.seed)), runs)
            found = run_within(self.patience, survey)
            if found.is_constrained and not (found.prior_fits or self.is_sequence or self.engine):
                sift = partial(fits_in_machine_code, self._traced, self.run_seconds("native"))
                return found._replace(prior_fits=run_within(self.patience, sift))
            return found
        return None

    @cached_property
    def pilot(self) -> PilotRun:
        """The most that a few runs of the prior did, and the seconds of a typical one."""
        runs: list[PilotRun] = []
        allowed = 1 if self.simulates else PILOT_SECONDS
        for _ in range(PILOT_RUNS * (4 if self.runs_away else 1)):
            if sum(each.seconds for each in runs) < allowed:
                with suppress(Degenerate, Overflow, Unsupported):
                    runs.append(run_within(self.patience, self._pilot_run))
        events, choices, turns, seconds, logs, adaptable = zip(*runs or [PilotRun()], strict=True)
        typical = median(seconds) if self.simulates else fmean(seconds)
        most = max(*events, 1), max(choices), max(turns), max(typical, 1e-6), max(logs)
        return PilotRun(*most, all(adaptable) and len(set(choices)) == 1)

    def _pilot_run(self) -> PilotRun:
        seed = self.source.spawn().seed
        source = Source(deepcopy(seed)) if self.graph else probe_source(self.model, deepcopy(seed))
        tracer, began = Tracer(self._traced, source), now()
        events = tracer.trace().events
        chosen = [event.site.kind == "sample" for event in events]
        if self.simulates:
            # Inferring its noise takes many more runs, so their work must be counted more closely.
            seconds = max(now() - began, QUICK_SIMULATOR_SECONDS / (1 + 4 * self.model.has_noise))
        else:  # The same run again has nothing left to compile, so its count repeats.
            seconds = LINE_SECONDS * count_lines(Tracer(self._traced, Source(seed)).trace)
        turns = sum(before and not after for before, after in pairwise(chosen))
        log_prior = sum(float(event.score) for event in compress(events, chosen))
        drawn = (event.distribution for event in compress(events, chosen))
        laws = [law for law in drawn if law and law is not NOISE]
        is_adaptable = float in map(scalar_kind, laws) and all(map(is_invertible, laws))
        is_adaptable &= len(laws) <= FEW_CHOICES
        return PilotRun(len(chosen), sum(chosen), turns, seconds, log_prior, is_adaptable)

    def run_seconds(self, engine: str) -> float:
        """The work of one whole run."""
        if engine == "graph":
            return OPERATION_SECONDS * self._operations
        if engine == "native replays":
            return self._replay_seconds
        return self._trace_seconds / SPEED_UPS.get(engine, 1)

    @cached_property
    def _replay_seconds(self) -> float:
        """The work of a run that native code makes from given choices, which lists no events."""
        from ..native_choice import seconds_a_run

        plain = self.run_seconds("native")
        if self._native_run_seconds == inf:
            return plain
        return seconds_a_run(self.model) / SPEED_UPS["native"] + self._native_run_seconds - plain

    @cached_property
    def _trace_seconds(self) -> float:
        """Runs of the prior that die early are shorter than those of a filter."""
        from ..native_choice import seconds_a_run

        return max(self.pilot.seconds, seconds_a_run(self.model) if self.filters_parameters else 0)

    @cached_property
    def _operations(self) -> float:
        from ...graph.factors import CALL_OPERATIONS, count_operations, flatten

        assert self.graph
        return CALL_OPERATIONS + count_operations(flatten(self.graph.body))

    @property
    def first_sweep(self) -> int:
        """The runs in a first round of `smc` or `importance`."""
        size = min(max(FIRST_SWEEP // self.pilot.events, 200), 20_000)
        if self.graph or size * self.pilot.seconds < 2 * self.budget.seconds:
            return size
        return max(int(self.budget.seconds / self.pilot.seconds), 20)

    @property
    def first_steps(self) -> int:
        """The steps in a first round of a chain that moves one choice at a time."""
        affordable = inf if self.graph else self.budget.seconds / 4 / self.pilot.seconds
        return int(max(min(5 * self.first_sweep, affordable), min(self.first_sweep, 4000)))

    def tempered_particles(self, *sizes: int) -> int:
        """The greatest of some populations that `tempered-smc` can finish in the budget, or 0."""
        budget = self.budget
        work = budget.seconds * budget.cores - (budget.spent if self.simulates else 0)
        affordable = work / TEMPERING_ROUNDS / self.pilot.seconds
        return max((size for size in sizes if size <= affordable), default=0)

    @property
    def usual_rungs(self) -> int:
        return 20 if self.graph else 10

    @cached_property
    def tempering_engine(self) -> str:
        """A step of a chain on traces costs far more than a plain run, so machine code pays even
        for a short ladder."""
        if self.graph or self.engine:
            return self.engine or "graph"
        return "native" if self._native_run_seconds < self.run_seconds("trace") / 2 else "trace"

    @cached_property
    def _native_run_seconds(self) -> float:
        """The work of a run as machine code, with its calls into Python."""
        from ..native_choice import crossing_seconds, seconds_a_run

        if seconds_a_run(self.model) and not self.rejects_failures:
            with suppress(Unsupported):
                sampler = implementation("parallel-tempering", "native")(self._traced, Source(0))
                return self.run_seconds("native") + crossing_seconds(sampler)
        return inf

    @cached_property
    def scan_seconds(self) -> float:
        """The work of a scan of parallel tempering, or infinity if it cannot be had."""
        from ...inference.tempering import scan_costs

        if self.runs_away:
            return inf
        if not self.graph:
            runs = (self.usual_rungs + 2) * scan_costs.runs_on_traces(self.pilot.choices)
            is_native = self.tempering_engine == "native" and not self.engine
            return runs * (
                self._native_run_seconds if is_native else self.run_seconds(self.tempering_engine)
            )
        try:
            runs = scan_costs.runs_on_graph(self.graph)
        except Unsupported:
            return inf
        runs *= scan_costs.HOT_ODE_WORK if self.model.solves_odes else 1
        return (self.usual_rungs + 2) * runs * self.run_seconds("graph")

    @property
    def tempering_draws(self) -> int:
        """The first round of parallel tempering, or 0 if the least would take too long."""
        if self.sums_out_steps:
            return 0
        affordable = min(self.budget.longest, LONGEST_SECONDS) / 2 / self.scan_seconds
        return int(min(max(affordable / 8, 500), 4000)) if affordable > 1000 else 0

    @property
    def checking_draws(self) -> int:
        """The draws of a second opinion, or 0 if the fewest would take too long."""
        work = min(inf if self.has_quick_simulator else self.work_to_check, LONGEST_SECONDS)
        seconds = max(CHECK_SECONDS / (1 if self.tempering_engine == "trace" else 3), work / 4)
        if FEWEST_CHECKING * self.scan_seconds > max(LONGEST_CHECK_SECONDS, work):
            return 0
        return int(min(max(seconds / self.scan_seconds, FEWEST_CHECKING), 6000) * 2 / 3)

    @property
    def enumeration_steps(self) -> int:
        """How many steps from one choice to the next `enumerate` may take."""
        step = self.pilot.seconds / min(max(self.pilot.choices, 1), 4)
        seconds = SIMULATOR_ENUMERATION_SECONDS if self.simulates else ENUMERATION_SECONDS
        # If every run is so unlikely, there are too many to list unless the evidence is sharp.
        is_vast = self.pilot.log_prior < -log(10 * MOST_ENUMERATION_STEPS)
        return min(int(seconds / step) + 1, MOST_ENUMERATION_STEPS // (8 if is_vast else 1))
