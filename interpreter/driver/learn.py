"""`learn`: simulate, train, and do both again on more runs until that no longer helps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from math import inf

import numpy as np

from ...stdlib.errors import LambethError, suggestion, warn
from ...stdlib.keyword_options import spelled_like
from ...stdlib.random import Source
from ...stdlib.values import Value, iterate
from ..compiler.query_compiler import Model
from ..inference.learned.choice_layout import ChoiceLayout
from ..inference.learned.data_layout import DataLayout, setting_of
from ..inference.learned.proposal import LearnedProposal
from ..inference.learned.query_outline import QueryOutline
from ..inference.learned.simulation import (
    REFERENCE_RUNS,
    Observed,
    SimulatedRun,
    Simulator,
    TrainingRuns,
    read_data,
)
from ..inference.learned.training_set import TrainingSet, choice_columns
from ..runtime.clock import counting_processor_time, now
from ..runtime.error_positions import located
from ..runtime.time_limit import run_within
from .plans import Plan
from .progress import PROGRESS
from .reject_failures import RejectingModel
from .request import Request
from .sampling_rounds import Sampling

SECONDS = 300
OPTIONS = ("examples", "timeout", "samples", "workers", "executor", "reject_failures")
FIRST_RUNS, FEWEST_RUNS, GROWTH = 4096, 16, 3
MOST_EXAMPLES, MOST_BYTES = 2000, 1 << 29
"""No more runs are made once those so far take so many bytes."""
LEAST_GAIN, LEAST_SHARE = 0.02, 0.002
"""Training stops when a stage gains fewer nats than this, plus this share of all that is gained."""
_JOBS, _NUMBERS_AT_ONCE = 8, 500_000


def learn(model: Model, source: Source, **options: Value) -> LearnedProposal:
    """A proposal for a query, on data that are shaped like the model's or like its `examples`."""
    for name in (each for each in options if each not in OPTIONS):
        written, *known = (spelled_like(name, each) for each in (name, *OPTIONS, "seed"))
        hint = suggestion(written, known) or f"; it takes {', '.join(known)}"
        raise LambethError(f"learn has no option {written}{hint}")
    if not (find_spec("jax") and find_spec("optax")):
        raise LambethError("learn needs JAX: pip install 'lambeth[learn]'")
    if model.has_flat_priors:
        message = "learn draws from the priors, so none may be flat"
        raise LambethError(message, model.query.position)
    others = islice(iterate(options.pop("examples", None)), MOST_EXAMPLES)
    examples = [Model(model.query, each) for each in others] or [model]
    request = Request.of(**options)
    if request.reject_failures:
        examples = [*map(RejectingModel, examples)]
    is_default = not (request.timeout or model.calls_out)
    with counting_processor_time(is_default), located(model.query.position):
        return Learning(examples, request, source).run()


class Learning:
    def __init__(self, examples: Sequence[Model], request: Request, source: Source) -> None:
        self.examples, self.model, self.request = examples, examples[0], request
        self.began, self.seconds = now(), request.timeout or SECONDS
        self.progress = PROGRESS.get()
        self.outline, self.random = QueryOutline(self.model.query), source.spawn().generator
        self.data: dict[int, Observed] = {}
        options, seeds = {"examples": examples}, source.seed.spawn(_JOBS)
        plan = Plan("learn", "trace", self.model, TrainingRuns, options, seeds)
        self.sampling = Sampling(plan.start(), request)
        self.sampling.limit = self.began + self.seconds
        self.at_once = FEWEST_RUNS
        self.runs: TrainingSet | None = None

    def run(self) -> LearnedProposal:
        token = PROGRESS.set(lambda *_: self._report())
        try:
            with self.sampling:
                ending = self._train()
        except KeyboardInterrupt:
            if not (self.runs and self.runs.proposal.gain > 0):
                raise
            ending = "interrupted"
        finally:
            PROGRESS.reset(token)
            if self.progress:
                self.progress("learn", 1)
        assert self.runs
        self.runs.proposal.ending = ending
        return self.runs.proposal

    @property
    def left(self) -> float:
        return self.began + self.seconds - now()

    def _report(self) -> None:
        if self.progress:
            self.progress("learn", min(1 - self.left / self.seconds, 0.999))

    def _train(self) -> str:
        """Go through the stages, and say why they ended."""
        most = self.request.samples or inf
        run_within(self.left, self._check_observes)
        first = [run for runs in self._simulate(min(FIRST_RUNS, most), 0.4) for run in runs]
        simulating = now() - self.began
        runs = self.runs = TrainingSet(self._new_proposal(first), self.random)
        runs.add(first)
        from ..inference.learned.training import Trainer

        trainer, is_last, training = Trainer(runs), False, 0.0
        while True:
            began, left = now(), max(self.left, 1e-9)

            def share_of_time(began: float = began, left: float = left) -> float:
                self._report()
                return (now() - began) / left

            gain = trainer.fit(share_of_time, fills_time=is_last)
            if is_last or self.left <= 0:
                return f"stopped at the limit of {self.seconds:g} s"
            if training and gain < LEAST_GAIN + LEAST_SHARE * runs.proposal.gain:
                return "stopped when more runs no longer helped"
            if runs.count >= most or runs.size_in_bytes > MOST_BYTES:
                return "stopped at the limit on runs"
            # Most of the first stage's time goes on compiling.
            training = (now() - began) / (1 if training else GROWTH)
            is_last = GROWTH * (simulating + training) * 2 > self.left
            share, began = min(max(simulating / (simulating + training), 0.3), 0.8), now()
            wanted = min(runs.count * GROWTH ** (1 + is_last), most)
            for more in self._simulate(wanted, share):
                runs.add(more)
                if runs.size_in_bytes > MOST_BYTES:
                    break
            simulating = now() - began

    def _simulate(self, wanted: float, share: float) -> Iterator[list[SimulatedRun]]:
        """Runs until there are so many in all, or they have taken a share of the time left."""
        sampling, deadline = self.sampling, now() + share * self.left
        while sampling.drawn < wanted and now() < deadline and not sampling.finished:
            sampling.draw(int(min(sampling.drawn + self.at_once, wanted)), deadline)
            if sampling.interrupted:
                raise KeyboardInterrupt
            runs = [run for job in sampling.jobs for batch in job.batches for run in batch.values]
            for job in sampling.jobs:
                job.batches = []
            if runs:
                size = np.mean([len(run.observed.numbers) + 8 * len(run.choices) for run in runs])
                self.at_once = max(int(_NUMBERS_AT_ONCE / (size + 8)), FEWEST_RUNS)
                yield [*map(self._with_covariates, runs)]

    def _with_covariates(self, run: SimulatedRun) -> SimulatedRun:
        if run.example not in self.data:
            self._report()
            model = self.examples[run.example]
            self.data[run.example] = read_data(model, self.outline, REFERENCE_RUNS)
        observed = Observed(*run.observed[:2], self.data[run.example].covariates)
        return SimulatedRun(run.example, observed, run.choices)

    def _check_observes(self) -> None:
        simulator = Simulator(self.model, Source(0), self.outline)
        with simulator.running():
            observed, _ = simulator.simulate()
        if simulator.has_factors:
            message = "learn can simulate an observe but not a factor, whose data it will not see"
            if not observed.numbers:
                raise LambethError(f"{message}; write (observe distribution value)")
            warn(message)

    def _new_proposal(self, runs: list[SimulatedRun]) -> LearnedProposal:
        name = self.model.query.name
        if len(runs) < min(FEWEST_RUNS, self.request.samples or inf):
            raise LambethError(f"{name} made only {len(runs)} runs in time; give a longer timeout")
        columns, x, _ = choice_columns(runs, self.random)
        if not columns.priors.kinds.any():
            raise LambethError(f"{name} makes no choice that a network could propose")
        is_stable = all(run.observed.streams == self.data[run.example].streams for run in runs)
        observed = [run.observed for run in runs]
        real = read_data(self.model, self.outline, 1)
        data = DataLayout.fit(observed, real, self.model.argument, is_stable=is_stable)
        # A simulator's own randomness would make every later setting seem new.
        settings = [setting_of(each) for each in (real, *self.data.values())]
        if np.allclose(settings, settings[0]):
            data.setting = settings[0]
        return LearnedProposal(name, self.outline.fingerprint, data, ChoiceLayout.fit(columns, x))
