"""The policy of `auto`: which algorithms suit which queries, best first.

To have `auto` use an algorithm, add a row. An algorithm that raises `Unsupported` is passed over.
"""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import replace
from typing import NamedTuple

from ....stdlib.values import Value
from ...posterior.findings import Doubt
from ..request import Request
from .model_features import ModelFeatures
from .rare_conditions import has_only_conditions


class PolicyRow(NamedTuple):
    algorithm: str
    reason: str
    """Completes "Chosen because". `{query.name}` stands for one of the query's features."""
    suits: Callable[[ModelFeatures], object] = lambda query: True
    after: Set[Doubt] = frozenset()
    """If there are any, the row is tried only when the last trial had a finding of such a kind."""
    samples: Callable[[ModelFeatures], int] = lambda query: 4000
    """The size of its first round."""
    options: Callable[[ModelFeatures], dict[str, Value]] = lambda query: {}
    chains: int | None = None
    checked: bool = True
    """Whether a sampler's answer needs a second opinion."""
    polished: bool = False
    """Whether its draws are so cheap beside its compiling that a precise answer gets more."""
    engine: str | None = None
    is_derived: bool = False
    """Whether its moves suit the query's structure, so that plain tempering is no faster."""
    retries: bool = False
    """Whether a draw takes runs until one fits, so that its first round is a number of runs."""
    continues: bool = False
    """Whether it starts from the draws so far, which it takes as the snapshot `starts`."""

    @property
    def is_guided(self) -> bool:
        return self.algorithm == "guided-smc"

    def reason_for(self, query: ModelFeatures) -> str:
        return self.reason.format(query=query)

    def meeting(self, request: Request, query: ModelFeatures) -> Request:
        return replace(
            request,
            algorithm=self.algorithm,
            engine=query.tempering_engine if self.continues else self.engine or request.engine,
            options=self.options(query),
            samples=request.samples or self.samples(query),
            chains=request.chains or self.chains,
        )


def _cheap_diagram(query: ModelFeatures) -> dict[str, Value]:
    from ...inference.exact.solver import CHEAP_EDGES

    return {"max_edges": CHEAP_EDGES}


def _has_tabled_goals(query: ModelFeatures) -> bool:
    from ...inference.tabling.suitability import has_tabled_goals

    return query.engine in (None, "trace") and has_tabled_goals(query.model)


def _cheap_chart(query: ModelFeatures) -> dict[str, Value]:
    from ...inference.tabling.suitability import CHEAP_CHART

    return {"max_edges": CHEAP_CHART, "patient": False}


def _needs_jumps(query: ModelFeatures) -> bool:
    survey = query.survey
    return bool(survey and survey.needs_jumps(query.is_sequence or query.filters_parameters))


def _tempers_jumps(query: ModelFeatures) -> bool:
    """No temperature eases a hard condition."""
    return bool(query.survey) and not has_only_conditions(query.model)


def _tempers_single_choices(query: ModelFeatures) -> bool:
    return bool(query.tempering_draws) and not _needs_jumps(query)


def _can_check(query: ModelFeatures) -> bool:
    if not query.checking_draws or (_needs_jumps(query) and not _tempers_jumps(query)):
        return False
    return not (query.survey and _needs_jumps(query) and query.survey.defeats_single_choices)


def _guided_sweep(query: ModelFeatures) -> int:
    """A second's work. A filter's runs are far shorter than the longest runs of the prior."""
    affordable = int(1 / query.run_seconds(query.tempering_engine))
    return max(query.first_sweep, min(affordable, 20_000))


_DISCRETE = "every choice is discrete, and summing over them is cheap"
_SMOOTH = "the density is smooth{query.summing_out}"
_BOUNDED = "the structure is bounded, and {query.objection_to_gradients}"
_SEQUENCE = "choices and evidence come in sequence"
_MODES = "there may be several modes"
_DIVERGED = {Doubt.SOME_DIVERGED, Doubt.MOST_DIVERGED}
_APART = {Doubt.CHAINS_DISAGREE, Doubt.SEPARATE_MODES, Doubt.STUCK, Doubt.BURN_IN}

LOCAL_CHAINS = {"nuts", "gibbs", "rmh"}
"""These are passed over once separate modes have been seen."""

# fmt: off
_JUMPS = PolicyRow("rjmcmc", "its structure is open, and moves could be derived for that",
                   lambda q: q.survey, samples=lambda q: 2000, is_derived=True)
_TEMPERED_JUMPS = _JUMPS._replace(
    reason=f"its structure is open, and {_MODES}", chains=2, checked=False,
    options=lambda q: {"number_of_temperatures": 12}, samples=lambda q: 1000,
)
_TEMPERING = PolicyRow(
    "parallel-tempering", "it mixes where local moves do not", lambda q: q.tempering_draws,
    samples=lambda q: q.tempering_draws, checked=False, continues=True,
)

_TABLING = PolicyRow(
    "exact", "every choice is discrete, and each different call need only be run once",
    lambda q: q.is_recursive, options=_cheap_chart, engine="trace",
)

SOLVERS = [
    _TABLING._replace(suits=lambda q: q.is_logic),
    PolicyRow("enumerate", _DISCRETE, options=lambda q: {"max_steps": 500}),
    _TABLING._replace(suits=lambda q: q.is_recursive and (q.is_discrete or not q.graph)),
    PolicyRow("exact", _DISCRETE, lambda q: q.is_discrete, options=_cheap_diagram, engine="graph"),
    PolicyRow("enumerate", _DISCRETE, lambda q: q.is_discrete or not q.graph,
              options=lambda q: {"max_steps": q.enumeration_steps}),
]
"""Exact methods, each with a limit on its work. The first answer with no finding is taken."""

SAMPLERS = [
    PolicyRow("logic-sampling", "its decision diagrams are too large, and the evidence is not rare",
              _has_tabled_goals, checked=False, engine="trace"),
    PolicyRow("importance", "nothing is observed, so runs are independent draws",
              lambda q: not q.observes, checked=False),
    PolicyRow("nuts", _SMOOTH, lambda q: q.is_smooth, polished=True),
    # The trajectories may all be running into a fault, which rmh reports.
    PolicyRow("rmh", "most trajectories diverged", after={Doubt.MOST_DIVERGED}),
    PolicyRow("nuts", _SMOOTH, after=_DIVERGED,
              options=lambda q: {"target_accept": 0.995}),
    _TEMPERED_JUMPS._replace(suits=lambda q: _needs_jumps(q) and _tempers_jumps(q),
                             after={*_APART, Doubt.LOW_ESS, Doubt.MISSED_MODE}),
    # No other algorithm has found that mass, so tempering goes on whatever it costs.
    _TEMPERING._replace(reason=_MODES, after={Doubt.MISSED_MODE}, suits=lambda q: q.checking_draws,
                        samples=lambda q: q.tempering_draws or 3 * q.checking_draws),
    _TEMPERING._replace(reason=_MODES, after=_APART, suits=_tempers_single_choices),
    _TEMPERING._replace(reason="the density curves sharply", after=_DIVERGED),
    _TEMPERING._replace(reason="some runs overflow", after={Doubt.OVERFLOW}),
    _TEMPERING._replace(after={Doubt.OUTPACED}),
    PolicyRow("adaptive-importance", "runs are costly, and make few choices",
              lambda q: q.has_few_costly_choices, samples=lambda q: 800,
              options=lambda q: {"number_of_particles": q.adapting_particles}),
    # A short ladder hardly moves a simulator's noise, so its opinion would be of no worth.
    PolicyRow("adaptive-importance", "the simulator's own draws often fit the data",
              lambda q: q.has_forgiving_noise, checked=False, samples=lambda q: 3000,
              options=lambda q: {"number_of_particles": q.adapting_particles}),
    PolicyRow("tempered-smc", "the query calls a simulator",
              lambda q: q.simulates and q.model.has_noise, checked=False,
              samples=lambda q: q.tempered_particles(400, 1000, 2000) // 2 or 100),
    PolicyRow("tempered-smc", "the query calls a simulator",
              lambda q: q.simulates and not q.model.has_noise,
              samples=lambda q: q.tempered_particles(200, 500, 1000, 1500, 4000) or 100),
    PolicyRow("gibbs", _BOUNDED, lambda q: not q.is_smooth and q.has_parameters),
    PolicyRow("gibbs", "the structure is bounded", lambda q: q.is_smooth and q.has_parameters),
    PolicyRow("nuts", "the density may jump, but its choices must move together",
              lambda q: q.is_continuous and not q.is_smooth,
              after={Doubt.CHAINS_DISAGREE, Doubt.LOW_ESS}),
    _JUMPS._replace(suits=_needs_jumps),
    PolicyRow("guided-smc", f"{_SEQUENCE}, after some static parameters",
              lambda q: q.filters_parameters, samples=_guided_sweep),
    PolicyRow("guided-smc", f"{_SEQUENCE}, with some surprises", lambda q: q.filters_parameters,
              after={Doubt.HEAVY_TAILS}, samples=lambda q: 3 * _guided_sweep(q)),
    PolicyRow("smc", _SEQUENCE, lambda q: q.is_sequence, samples=lambda q: q.first_sweep),
    # Bounded weights look heavy-tailed until some particles come near the bound.
    PolicyRow("smc", f"{_SEQUENCE}, with some surprises", lambda q: q.graph and q.is_sequence,
              after={Doubt.HEAVY_TAILS}, samples=lambda q: 12 * q.first_sweep),
    PolicyRow("gibbs", "the structure is bounded", lambda q: q.graph),
    PolicyRow("importance", "runs of the prior that meet its conditions are exact draws",
              lambda q: not (q.graph or q.is_sequence) and has_only_conditions(q.model),
              samples=lambda q: q.first_sweep, retries=True, checked=False),
    PolicyRow("importance", "runs are short, and their structure is open",
              lambda q: not (q.graph or q.is_sequence), samples=lambda q: q.first_sweep,
              retries=True),
    _JUMPS,
    _TEMPERED_JUMPS._replace(suits=_tempers_jumps, after=_APART | {Doubt.LOW_ESS}),
    PolicyRow("rmh", "it suits any query", lambda q: not _needs_jumps(q),
              samples=lambda q: q.first_steps),
    _TEMPERING._replace(suits=_tempers_single_choices),
    # It gives nothing until it has finished. It may be stuck too, which a second population shows.
    PolicyRow("tempered-smc", _MODES, lambda q: not q.tempering_draws and q.tempered_particles(500),
              chains=2, checked=False,
              samples=lambda q: 2 * q.tempered_particles(500, 2000)),
]
"""After each trial that fails, the first row that is left and suits has its own."""

SECOND_OPINION = PolicyRow(
    "parallel-tempering", "", _can_check, samples=lambda q: q.checking_draws,
    options=lambda q: {"number_of_temperatures": q.usual_rungs}, chains=2, continues=True,
)

STREAMERS = [PolicyRow("nuts", "", lambda q: q.is_smooth), PolicyRow("rmh", "")]
"""A stream cannot be judged and begun again, so it gets a chain."""
# fmt: on
