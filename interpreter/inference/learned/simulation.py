"""Runs of a query in which the observed values are drawn, and runs that read the real ones."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.distributions.base import SCALARS, ParameterValue
from ....stdlib.matrix.arrays import Array
from ....stdlib.noise.streams import Layout, Noise
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Collection, Value, show
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.error_positions import locate
from ...runtime.pauses import DISTRIBUTION, LOG_WEIGHT, OBSERVED, RESULT, RESUME, Mode
from ..traces.runner import Runner, TraceSampler
from .choice_priors import LISTED, OPAQUE, ChoicePrior, describe_prior
from .query_outline import QueryOutline
from .vector_parts import VectorParts, first_part, noise_parts

REFERENCE_RUNS = 5
_WIDEST_ITEM = 16
"""A longer vector that is observed at once counts as a sequence of numbers."""
_PLAIN = {float, int, bool}


class Observed(NamedTuple):
    """All the numbers that a run observed, in order."""

    numbers: list[float]
    streams: tuple[int, ...]
    """For each, a label that stands for its `observe` form and its place in the value."""
    covariates: Array | None = None
    """For each, parameters of its distribution in some runs that have fixed seeds. Whatever else
    in the arguments bears on an observation shows in these, however the program uses it."""
    is_sequential: bool = False
    """Whether any choice came after an observation."""


class SimulatedRun(NamedTuple):
    example: int
    observed: Observed
    choices: list[tuple[int, int, float, float, ChoicePrior]]
    """Each one's site, occurrence, number or place in its list, log density and prior."""


def numbers_in(value: Value) -> list[float]:
    """A value as numbers. A name or a text is some bits of its hash."""
    if type(value) in _PLAIN or isinstance(value, Real):
        return [float(value)]
    if isinstance(value, np.ndarray):
        return value.astype(float).ravel().tolist()  # type: ignore[no-any-return]
    if isinstance(value, Collection | ParameterValue):
        parts = getattr(value, "parameters", ()) if isinstance(value, ParameterValue) else value
        return [number for each in parts for number in numbers_in(each)]
    bits = zlib.crc32(show(value).encode(errors="replace"))
    return [float(bits >> place & 1) for place in range(8)]


class Simulator(Runner):
    """A factor is passed over, and a run in which a condition fails is made again."""

    records = False

    def __init__(self, model: Model, source: Source, outline: QueryOutline) -> None:
        super().__init__(model, source, Mode.BOTH)
        self.outline = outline
        self.sites: dict[Any, int] = {}
        self.has_factors = self.run.forks = False
        self.noises: dict[str, VectorParts | None] = {}
        self.drawn_noise: dict[str, Noise] = {}

    def simulate(self, parameters: list[Any] | None = None) -> tuple[Observed, list[Any]]:
        """A run's observations and choices. Given a list for the `parameters` of the observations,
        it reads the query's own data and does not draw any."""
        while not (made := self._attempt(parameters)):
            del (parameters or [])[:]
        self.search.found = True
        return made

    def _attempt(self, parameters: list[Any] | None) -> tuple[Observed, list[Any]] | None:
        run, source = self.run, self.source
        numbers: list[float] = []
        streams: list[int] = []
        choices, occurrences, labels = [], dict[int, int](), dict[Any, int]()
        pause, is_sequential = self.start(run), False
        while resume := pause[RESUME]:
            site, distribution = resume.site, pause[DISTRIBUTION]
            try:
                if site.kind == "sample":
                    if type(distribution) not in SCALARS:
                        pause = first_part(pause, self.noises)
                        resume, distribution = pause[RESUME], pause[DISTRIBUTION]
                    if (number := self.sites.get(resume)) is None:
                        number = self.sites[resume] = self.outline.site_number(resume)
                    value, prior = distribution.sample(source), describe_prior(distribution)
                    kind, is_sequential = prior.numbers[0], bool(numbers)
                    if kind != OPAQUE or type(value) in _PLAIN:
                        occurrences[number] = count = occurrences.get(number, -1) + 1
                        if kind == LISTED:
                            choices.append((number, count, prior.place_of(value), 0.0, prior))
                        else:
                            score = 0.0 if kind == OPAQUE else distribution.score(value)
                            choices.append((number, count, value, score, prior))
                    elif type(value) is Noise:
                        self.drawn_noise[str(site.position)] = value
                elif distribution is not None:
                    value = distribution.sample(source) if parameters is None else pause[OBSERVED]
                    label = labels.setdefault(site.position, _WIDEST_ITEM * len(labels))
                    if type(value) in _PLAIN:
                        numbers.append(value)
                        streams.append(label)
                    else:
                        numbers += (own := numbers_in(value))
                        is_item = len(own) <= _WIDEST_ITEM
                        streams += range(label, label + len(own)) if is_item else [label] * len(own)
                    if parameters is not None:
                        known = numbers_in(distribution) or [0.0]
                        count = len(numbers) - len(parameters)
                        parameters += [(known[at % len(known)], known[-1]) for at in range(count)]
                elif site.kind == "condition":
                    self.search.failed(site)
                    return None
                else:
                    self.has_factors, value = True, None
            except Exception as error:
                raise locate(error, site.position) from error
            pause = pause[RESUME](run, pause, value)
        if pause[LOG_WEIGHT] == -INF:
            self.search.failed(pause[RESULT])
            return None
        return Observed(numbers, tuple(streams), None, is_sequential), choices


def noise_layouts(model: Model, outline: QueryOutline) -> dict[str, Layout]:
    """What each `(rng)` gives to a simulator in one run that has a fixed seed."""
    if not model.has_noise:
        return {}
    with (reader := Simulator(model, Source(0), outline)).running():
        reader.simulate([])
    return {place: noise.used for place, noise in reader.drawn_noise.items()}


def read_data(model: Model, outline: QueryOutline, references: int) -> Observed:
    """What a model observes, with the covariates that so many runs show."""
    blocks, longest = [], None
    for number in range(references):
        reader, parameters = Simulator(model, Source(number), outline), list[Any]()
        with reader.running():
            observed, _ = reader.simulate(parameters)
        blocks.append(np.array(parameters).reshape(-1, 2))
        longest = max(longest or observed, observed, key=lambda each: len(each.numbers))
    assert longest is not None
    shape = len(longest.numbers), 2
    return longest._replace(covariates=np.hstack([np.resize(each, shape) for each in blocks]))


class TrainingRuns(TraceSampler):
    """A job whose draws are simulated runs, each on the arguments of one of some examples."""

    independent = True
    records = False

    def __init__(self, model: Model, source: Source, *, examples: Sequence[Model]) -> None:
        super().__init__(model, source, Mode.BOTH)
        self.examples, self.outline = examples, QueryOutline(model.query)
        self.simulators: dict[int, Simulator] = {}

    def advance(self, count: int, thin: int = 1) -> Draws:
        runs = []
        for _ in range(count):
            example = self.source.below(len(self.examples))
            if not (simulator := self.simulators.get(example)):
                simulator = Simulator(self.examples[example], self.source, self.outline)
                layouts = noise_layouts(simulator.model, self.outline)
                simulator.noises = noise_parts(layouts, self.source)
                simulator.search, self.simulators[example] = self.search, simulator
            with simulator.running():
                runs.append(SimulatedRun(example, *simulator.simulate()))
        return Draws(runs)
