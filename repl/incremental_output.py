"""Writing `--output` while inference goes on, so that a killed run leaves its draws behind."""

from __future__ import annotations

import io
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..interpreter.compiler.query_compiler import Model
from ..interpreter.driver.progress import BATCHES
from ..interpreter.driver.run_and_extend import posterior_of
from ..interpreter.driver.sampling_rounds import Sampling
from ..interpreter.posterior import exports
from ..interpreter.posterior.draws import Draws, concatenate
from ..interpreter.runtime.clock import now
from ..stdlib.data import atomic_write
from ..stdlib.errors import LambethError
from ..stdlib.values import Value
from .draw_files import TABLES, format_of, write_columns

PAUSE_SECONDS = 0.25
SAVING_SHARE = 0.2
"""A saved posterior is written whole each time, and may take this much of the run."""


@contextmanager
def writing_incrementally(model: Model, path: Path, format: str) -> Iterator[None]:
    if path.exists() and not path.is_file():  # A pipe gets the draws once, at the end.
        yield
        return
    writer = IncrementalWriter(model, path.resolve(), format_of(path, format))
    token = BATCHES.set(writer)
    try:
        yield
    finally:
        BATCHES.reset(token)
        writer.spare.unlink(missing_ok=True)


class IncrementalWriter:
    """A kill can cut a write short. So lines are added to a spare copy of the file, and the two
    then change places: the file is always whole, and each line is written only twice."""

    def __init__(self, model: Model, path: Path, format: str) -> None:
        self.model, self.path, self.format = model, path, format
        self.spare = path.with_name(f".{path.name}.spare")
        self.behind = b""
        """What the spare lacks."""
        self.sampling: Sampling | None = None
        self.names: list[str] = []
        self.waiting: dict[int, list[Draws]] = {}
        self.due = now() + PAUSE_SECONDS

    def __call__(self, sampling: Sampling, fresh: list[tuple[int, Draws]]) -> None:
        if sampling.plan.model is not self.model:  # The query infers another.
            return
        if sampling is not self.sampling:
            self.sampling, self.names, self.waiting = sampling, [], {}
        for number, batch in fresh:
            if batch:
                self.waiting.setdefault(number, []).append(batch)
        if not self.waiting or (began := now()) < self.due:
            return
        if self.format in TABLES:
            try:
                self.add_rows(sampling)
            except OSError as error:
                raise LambethError(f"cannot write {self.path}: {error.strerror}") from None
            self.due = now() + PAUSE_SECONDS
        else:
            with warnings.catch_warnings(action="ignore"):  # The last save gives them.
                posterior_of(sampling).save(self.path)
            self.due = began + PAUSE_SECONDS + (now() - began) / SAVING_SHARE
        self.waiting = {}

    def add_rows(self, sampling: Sampling) -> None:
        columns = _columns(sampling, {n: concatenate(each) for n, each in self.waiting.items()})
        if not columns.keys() <= {*self.names}:
            columns = _columns(sampling, dict(enumerate(sampling.chains())))
            with atomic_write(self.path) as file:
                write_columns(columns, file, self.format)
            shutil.copy(self.path, self.spare)
            self.names, self.behind = [*columns], b""
            return
        gaps, text = [None] * len(next(iter(columns.values()))), io.StringIO()
        ordered = {name: columns.get(name, gaps) for name in self.names}
        write_columns(ordered, text, self.format, header=False)
        with open(self.spare, "ab") as spare:
            spare.writelines([self.behind, lines := text.getvalue().encode()])
        self.behind = lines
        self.change_places()

    def change_places(self) -> None:
        held = self.spare.with_suffix(".held")
        held.unlink(missing_ok=True)
        try:
            os.link(self.path, held)
        except OSError:  # Some file systems have no links.
            shutil.copy(self.path, held)
        self.spare.replace(self.path)
        held.replace(self.spare)


def _columns(sampling: Sampling, chains: dict[int, Draws]) -> dict[str, Value]:
    """The chains' columns, with log weights, since weights cannot be normalised before the end."""
    hits = max(batch.hits for job in sampling.jobs for batch in job.batches[-1:])
    chains = {number: each for number, each in chains.items() if each}
    draws = concatenate([replace(each, hits=0) for each in chains.values()])
    columns: dict[str, Value] = exports.columns(
        replace(draws, log_weights=None), np.full(len(draws), 1 / len(draws))
    )
    lengths = [*map(len, chains.values())]
    if draws.log_weights is not None:
        outweighed = np.repeat([each.hits < hits for each in chains.values()], lengths)
        columns.setdefault("log_weight", np.where(outweighed, -np.inf, draws.log_weights))
    if sampling.plan.factory.markov and len(sampling.jobs) > 1:
        columns.setdefault("chain", np.repeat([*chains], lengths))
    return columns
