"""Refusing a query whose runs depend on what other runs left in a Python function's variables.

Only a function whose variables may have changed during inference is tried, and the trial uses
copies of it.
"""

from __future__ import annotations

import io
import random
import re
import threading
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np

from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.values import brief
from ..compiler.analysis.escape_analysis import Escapes
from ..compiler.query_compiler import Model
from ..inference.traces.runner import Runner
from ..posterior.findings import Doubt, Finding
from ..runtime.pauses import DISTRIBUTION, LOG_WEIGHT, RESULT, RESUME, Mode
from ..runtime.python_values import Foreign
from ..runtime.time_limit import run_within
from ..syntax.core_tree import Fn
from ..syntax.vars import Var, code_cache
from .workers.serialisation import PythonState, generators_in, reseed

TRIAL_SECONDS, TRIAL_SEEDS, INTERRUPTIONS = 1, 3, 3
_WHOLE_RUNS = ("importance", "rejection")
"""The algorithms that finish each run before they start another."""
_STATELESS = (io.IOBase, type(threading.Lock()), type(threading.RLock()))
"""What cannot be copied, but is not where a simulator keeps its state."""
_NUMBER = re.compile(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?")


class _Outcome(Enum):
    """How a run that is repeated after other runs compares with the first."""

    SAME = auto()
    DEPENDENT = auto()
    NOISY = auto()


@code_cache
def _cleared(node: Fn, redefinitions: int) -> set[Foreign]:
    """The functions that have passed for a query, so that repeated calls pay nothing."""
    return set()


class SharedPythonState:
    """Make it before inference, and call `check` afterwards."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.before: PythonState | None = None
        self.functions: list[Foreign] = []
        if model.effect & Effect.RANDOM:
            node, captured = model.query.closure
            search, cleared = Escapes(), _cleared(node, Var.redefinitions)
            search.search(node.children(), (model.argument, *captured))
            self.functions = [
                each
                for each in search.reached()
                if type(each) is Foreign and each.effect and each not in cleared
            ]
        if self.functions:
            with suppress(LambethError):  # Nothing can be told of what cannot be copied.
                self.before = PythonState(self.functions)

    def check(self, algorithm: str) -> list[Finding]:
        if not (before := self.before):
            return []
        opaque = [each for each in before.parts if not isinstance(each, _STATELESS)]
        names = " or ".join(sorted({each.name for each in self.functions}))
        try:
            is_unchanged = not opaque and PythonState(self.functions).data == before.data
            outcome = _Outcome.SAME if is_unchanged else self._try(algorithm)
        except LambethError:  # A slow or faulty trial shows nothing.
            outcome = _Outcome.SAME
        if outcome is _Outcome.NOISY and opaque:
            message = (
                f"{names} uses a {type(opaque[0]).__name__}, which all runs share and which cannot "
                "be copied, and a run gave another result with the same choices and noise. If that "
                "object holds a run's state, the answer is wrong: make it in the query. If it only "
                "gives noise, draw that from (rng)."
            )
            return [Finding(Doubt.MISTAKE, message)]
        if outcome is _Outcome.DEPENDENT:
            raise LambethError(
                f"{names} keeps state in its global or enclosed variables, which all runs share: "
                "a run gave another result after other runs, with the same choices and noise. Keep "
                "that state in an object that the query makes, or pass it in and return it",
                self.model.query.position,
            )
        if algorithm not in _WHOLE_RUNS:  # Passing for whole runs says nothing of the others.
            _cleared(self.model.query.closure.node, Var.redefinitions).update(self.functions)
        return []

    def _try(self, algorithm: str) -> _Outcome:
        originals = [each.function for each in self.functions]
        noise = np.random.get_state(), random.getstate()
        try:
            return run_within(
                TRIAL_SECONDS, partial(self._compare_runs, algorithm not in _WHOLE_RUNS)
            )
        finally:
            np.random.set_state(noise[0])
            random.setstate(noise[1])
            for each, function in zip(self.functions, originals, strict=True):
                each.function = function

    def _compare_runs(self, interleaved: bool) -> _Outcome:
        for seed in range(TRIAL_SEEDS):
            first = self._run(seed, self._fresh_copies())
            generators = self._fresh_copies()
            self._run(seed + TRIAL_SEEDS, generators)
            if not _agree(first, self._run(seed, generators, INTERRUPTIONS * interleaved)):
                # Noise that no seed fixes would make fresh copies differ too.
                repeats = (self._run(seed, self._fresh_copies()) for _ in range(12))
                is_fixed = all(_agree(first, each) for each in repeats)
                return _Outcome.DEPENDENT if is_fixed else _Outcome.NOISY
        return _Outcome.SAME

    def _fresh_copies(self) -> list[Any]:
        """Put the functions back as they were before inference, and give their generators."""
        assert self.before is not None
        copies = self.before.copies()
        for each, copy in zip(self.functions, copies, strict=True):
            each.function = copy.function
        return generators_in(copies)

    def _run(self, seed: int, generators: list[Any], interruptions: int = 0) -> str:
        """A run's weight and result. Other runs are made at its first few choices."""
        runner = Runner(self.model, Source(seed), Mode.SAMPLES)
        with runner.running() as run:
            reseed(generators, seed)
            pause, step = runner.start(run), 0
            while pause[RESUME]:
                if (step := step + 1) <= interruptions:
                    self._run(seed + step * TRIAL_SEEDS, generators)
                reseed(generators * (step <= INTERRUPTIONS), seed + 100 * step)
                pause = pause[RESUME](run, pause, pause[DISTRIBUTION].sample(run.random))
            return f"{pause[LOG_WEIGHT]} {brief(pause[RESULT])}"


def _agree(first: str, second: str) -> bool:
    """Whether two outcomes are the same, but for digits that a warm start may change."""
    numbers = ([*map(float, _NUMBER.findall(each))] for each in (first, second))
    is_alike = _NUMBER.sub("0", first) == _NUMBER.sub("0", second)
    return is_alike and bool(np.allclose(next(numbers), next(numbers), rtol=1e-4, atol=1e-6))
