"""`auto`: the first suitable algorithm whose diagnostics pass, run until its error is small."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from math import inf

from ...stdlib.errors import LambethError, Unsupported, suggestion
from ...stdlib.random import Source
from ..compiler.programs import Model
from ..report.health import Health
from ..report.posterior import Posterior
from .candidates import Candidate, Survey
from .plans import Plan, Request, plan
from .posteriors import carry_out, draw, posterior_of
from .processes import cores
from .sampling import Sampling

SECONDS, SIMULATOR_SECONDS = 7, 100
ERROR, SIMULATOR_ERROR = 0.025, 0.05
"""The Monte Carlo error that is small enough, in posterior standard deviations."""
PATIENCE = 3
"""The rounds after which an algorithm whose diagnostics still fail makes way for the next."""
FEW_SAMPLES = 1000
"""With fewer than this asked for, failed diagnostics are no reason to try another algorithm."""
PROBE_STEPS = 2000
MOST_SAMPLES = 4_000_000
_FROM_THE_PRIOR = ("importance", "smc")
_OVERFLOW = re.compile("##-?Inf|is infinite")


def solve(model: Model, request: Request, source: Source) -> Posterior:
    survey = _survey(model, request, source)
    for candidate, planned in _planned(survey.solvers(), survey, request):
        if not planned.made[0].warnings:
            return _explained(carry_out(planned, request), candidate, [], "")
    return Attempts(survey, request).best()


def choose(model: Model, request: Request, source: Source) -> Plan:
    """The plan for a stream."""
    survey = _survey(model, request, source)
    for _, planned in _planned(survey.solvers(), survey, request):
        if not planned.made[0].warnings:
            return planned
    return next(_planned(survey.streamers(), survey, request, stream=True, last=True))[1]


def _survey(model: Model, request: Request, source: Source) -> Survey:
    for name in request.options:
        hint = suggestion(name, [*vars(request), "seed"])
        raise LambethError(f"{name} is not an option unless an algorithm is named{hint}")
    return Survey(model, request.engine, source.spawn())


def _planned(
    candidates: Iterator[Candidate],
    survey: Survey,
    request: Request,
    *,
    stream: bool = False,
    last: bool = False,
) -> Iterator[tuple[Candidate, Plan]]:
    """Those that accept the query. If they are the `last` and none does, that is the error."""
    refusal, seen = None, []
    for candidate in candidates:
        if (key := (candidate.algorithm, candidate.options)) not in seen:
            seen.append(key)
            samples = request.samples or candidate.samples
            wanted = replace(request, algorithm=key[0], options=key[1], samples=samples)
            try:
                yield candidate, plan(survey.model, wanted, survey.source.spawn(), stream=stream)
                last = False
            except Unsupported as error:
                refusal = refusal or error
    if last and refusal:
        raise refusal


class Attempts:
    """Samplers tried in turn, within one budget of time."""

    def __init__(self, survey: Survey, request: Request) -> None:
        self.survey, self.request = survey, request
        slow = survey.simulates and not survey.graph
        self.error = SIMULATOR_ERROR if slow else ERROR
        self.seconds = request.timeout or (SIMULATOR_SECONDS if slow else SECONDS)
        self.deadline = time.monotonic() + (
            inf if request.samples and not request.timeout else self.seconds
        )
        self.interrupted = False

    def best(self) -> Posterior:
        tried: list[tuple[Posterior, Candidate]] = []
        candidates = (
            each
            for each in self.survey.samplers(self.seconds * (self.request.workers or cores()))
            if not each.cures or (tried and each.cures in str(tried[-1][0].health.warnings))
        )
        for candidate, planned in _planned(candidates, self.survey, self.request, last=True):
            try:
                tried.append((self.attempt(candidate, planned, first=not tried), candidate))
                if candidate.algorithm == "gibbs" and not self.interrupted:
                    self.probe()
            except LambethError as error:
                if candidate.algorithm not in _FROM_THE_PRIOR and _OVERFLOW.search(error.message):
                    return self.weighed(error)
                if not (tried and time.monotonic() > self.deadline):
                    raise
            except KeyboardInterrupt:
                if not tried:
                    raise
                break
            if self.is_over(tried[-1][0]):
                break
        posterior, candidate = min(tried, key=lambda each: _rank(each[0].health))
        failed = [each for each, _ in tried if each is not posterior]
        return _explained(posterior, candidate, failed, self.ending(posterior))

    def probe(self) -> None:
        """Slices pass over faults, so a posterior that only overflow bounds would look healthy."""
        request = Request("rmh", samples=PROBE_STEPS, chains=1, burn=PROBE_STEPS, workers=1)
        carry_out(plan(self.survey.model, request, self.survey.source.spawn()), request)

    def weighed(self, error: LambethError) -> Posterior:
        """A chain on a model with no posterior drifts until numbers overflow. Weights show why."""
        request = replace(self.request, algorithm="smc")
        posterior = carry_out(plan(self.survey.model, request, self.survey.source.spawn()), request)
        posterior.answer.warnings.append(
            f"A chain drifted until a number overflowed ({error}), which it does when "
            "the evidence may be infinite. These draws are from smc."
        )
        return posterior

    def is_over(self, posterior: Posterior) -> bool:
        few = (self.request.samples or inf) < FEW_SAMPLES
        late = time.monotonic() > self.deadline
        return posterior.health.healthy or few or late or self.interrupted

    def attempt(self, candidate: Candidate, planned: Plan, *, first: bool) -> Posterior:
        """Draw in growing rounds. One that is failing may use half of the time that is left."""
        samples = self.request.samples or candidate.samples
        request = replace(
            self.request, algorithm=planned.name, samples=samples, options=candidate.options
        )
        halfway = (time.monotonic() + self.deadline) / 2
        with Sampling(planned, request) as sampling:
            # The first round of all is always finished, so that there is an answer.
            patient = first and not self.request.timeout and not self.survey.simulates
            draw(sampling, samples, inf if patient else self.deadline)
            posterior, rounds = posterior_of(sampling), 1
            while not (self.request.samples or sampling.partial or samples >= MOST_SAMPLES):
                health = posterior.health
                if health.healthy and health.error <= self.error:
                    break
                # More draws do not mend what the algorithm itself complains of.
                hopeless = health.answer.warnings or rounds >= PATIENCE
                if not health.healthy and (hopeless or time.monotonic() > halfway):
                    break
                growth = min(max(1.2 * (health.error / self.error) ** 2, 2), 8)
                samples, rounds = min(int(samples * growth), MOST_SAMPLES), rounds + 1
                draw(sampling, samples, self.deadline if health.healthy else halfway)
                posterior = posterior_of(sampling)
                posterior.partial = sampling.interrupted
            self.interrupted = sampling.interrupted
        return posterior

    def ending(self, posterior: Posterior) -> str:
        if self.request.samples or self.interrupted:
            return ""
        if posterior.health.healthy and posterior.health.error <= self.error:
            return f" It ran until the error was below {self.error} sd."
        if time.monotonic() > self.deadline:
            return f" It stopped at the time budget of {self.seconds:g} s; a timeout sets another."
        return " It stopped because more draws were not helping."


def _rank(health: Health) -> tuple[bool, int, float]:
    return not health.healthy, len(health.answer.warnings), health.error


def _explained(
    posterior: Posterior, candidate: Candidate, failed: list[Posterior], ending: str
) -> Posterior:
    others = dict.fromkeys(
        each.algorithm for each in failed if each.algorithm != candidate.algorithm
    )
    after = f", and {' and '.join(others)} did worse" if others else ""
    posterior.answer.statistics["reason"] = f"Chosen because {candidate.reason}{after}.{ending}"
    return posterior
